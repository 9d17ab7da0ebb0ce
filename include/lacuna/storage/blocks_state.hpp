#pragma once

#include <memory>
#include <vector>

#include "lacuna/kernels/block_index.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna::detail {

struct BlockShape;
using BlockShapePtr = std::shared_ptr<const BlockShape>;

struct BlocksState {
  BlockShapePtr shape;
  DensePtr values;
  Layout layout = Layout::row_major;
};
using BlocksPtr = std::shared_ptr<BlocksState>;

BlockShapePtr uniform_blocks(Index count, Index size);
BlockShapePtr mixed_blocks(Device& device, IndexArray sizes);

BlocksPtr blocks_copied(Device& device, DType dtype, BlockShapePtr shape, Layout layout, RawValues values);
BlocksPtr blocks_wrapped(Device& device, DType dtype, BlockShapePtr shape, Layout layout, const void* data);

BlockIndex device_index(const BlockShape& shape);
Index total_rows(const BlockShape& shape);
DensePtr block_view(const BlocksState& state, Index k);

inline BlocksPtr view_of_all(const BlocksState& whole) {
  return std::make_shared<BlocksState>(BlocksState{whole.shape, view_of_all(*whole.values), whole.layout});
}

/// One byte for each block: not 0 if it failed.
struct BlockFlags {
  BufferPtr failed;
  Index count = 0;
};

/// -1 if there is none.
Index first_failed_block(const BlockFlags& flags);
std::vector<Index> failed_blocks(const BlockFlags& flags);

struct BlockFactors;
std::shared_ptr<BlockFactors> no_factors(DType dtype);

// The operations that Handle and Owning call on a state.
void make_empty(BlocksPtr& state, DType dtype);
BlocksPtr empty_like(const BlocksState& state);
void clear_contents(BlocksState& state) noexcept;
void move_contents(BlocksState& to, BlocksState& from) noexcept;
void swap_contents(BlocksState& a, BlocksState& b) noexcept;

}  // namespace lacuna::detail
