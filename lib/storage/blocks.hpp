#pragma once

#include <vector>

#include "device/queue_lock.hpp"
#include "lacuna/kernels/sparse_views.hpp"
#include "lacuna/storage/blocks_state.hpp"

namespace lacuna::detail {

/// The blocks of one size.
struct BlockBin {
  int size = 0;
  Index count = 0;
  const std::uint32_t* members = nullptr;  // On the device. Null if it is all blocks.
};

/// The sizes of a batch of blocks. It never changes, so batches share it.
struct BlockShape {
  BlockIndex index;
  Index rows = 0;
  Index values = 0;
  std::vector<BlockBin> bins;  // Largest size first.

  // Empty unless sizes differ.
  std::vector<Index> host_first_rows;
  std::vector<Index> host_first_values;
  BufferPtr tables;

  BlockIndex host_index() const {
    return tables ? BlockIndex{index.count, 0, host_first_rows.data(), host_first_values.data()} : index;
  }
  bool operator==(const BlockShape& other) const {
    return this == &other || (index.count == other.index.count && rows == other.rows &&
                              host_first_rows == other.host_first_rows);
  }
};

/// One of a batch's values. In row-major blocks, `outer` is the row and `inner` the column.
struct BlockElement {
  Index block;
  Index outer;
  Index inner;
};

LACUNA_INLINE BlockElement locate_value(const BlockIndex& index, Index value) {
  const Index block =
      index.first_values == nullptr
          ? value / (index.uniform_size * index.uniform_size)
          : partition_point(0, index.count, [&](Index k) { return index.first_values[k + 1] <= value; });
  const Index within = value - index.first_value(block);
  const Index size = index.size(block);
  return {block, within / size, within % size};
}

/// Without memory.
BlocksPtr blocks_shape(DType dtype, BlockShapePtr shape, Layout layout);

BlocksPtr blocks_allocated(Device& device, DType dtype, BlockShapePtr shape, Layout layout);

void add_buffers(QueueSet& queues, const BlocksState& state);

}  // namespace lacuna::detail
