#pragma once

#include <memory>

#include "lacuna/data/dense_state.hpp"

namespace lacuna::detail {

/// Where each block of a batch lies, for kernels. Blocks follow each other without gaps.
struct BlockIndex {
  Index count = 0;
  Index uniform_size = 0;
  // Both have count + 1 elements, or are null when all blocks have uniform_size.
  const Index* first_rows = nullptr;
  const Index* first_values = nullptr;

  LACUNA_INLINE Index first_row(Index k) const {
    return first_rows != nullptr ? first_rows[k] : k * uniform_size;
  }
  LACUNA_INLINE Index first_value(Index k) const {
    return first_values != nullptr ? first_values[k] : k * uniform_size * uniform_size;
  }
  LACUNA_INLINE Index size(Index k) const {
    return first_rows != nullptr ? first_rows[k + 1] - first_rows[k] : uniform_size;
  }
};

struct BlockShape;
using BlockShapePtr = std::shared_ptr<const BlockShape>;

struct BlocksState {
  BlockShapePtr shape;
  DensePtr values;
  Layout layout = Layout::row_major;
};
using BlocksPtr = std::shared_ptr<BlocksState>;

BlockShapePtr uniform_blocks(Index count, Index size);
BlockShapePtr mixed_blocks(IndexArray sizes);

BlocksPtr blocks_zero(DType dtype, BlockShapePtr shape, Layout layout);
BlocksPtr blocks_copied(DType dtype, BlockShapePtr shape, Layout layout, RawValues values);
BlocksPtr blocks_wrapped(DType dtype, BlockShapePtr shape, Layout layout, const void* data);

BlockIndex device_index(const BlockShape& shape);
Index total_rows(const BlockShape& shape);
DensePtr block_view(const BlocksState& state, Index k);

// What Handle and Owning need.
void make_empty(BlocksPtr& state, DType dtype);
BlocksPtr empty_like(const BlocksState& state);
void clear_contents(BlocksState& state) noexcept;
void move_contents(BlocksState& to, BlocksState& from) noexcept;
void swap_contents(BlocksState& a, BlocksState& b) noexcept;

}  // namespace lacuna::detail
