#pragma once

#include "base/caches.hpp"
#include "base/serial_number.hpp"
#include "device/queue_lock.hpp"
#include "lacuna/kernels/operands.hpp"
#include "lacuna/storage/dense_state.hpp"

namespace lacuna::detail {

inline Strided strided(const DenseState& state) { return {state.data, state.row_stride, state.col_stride}; }

/// Gives memory to a state that has none.
void allocate(Device& device, DenseState& state);

DensePtr dense_allocated(Device& device, DType dtype, Index rows, Index cols, Layout layout);

/// Whether two arrays may share an element. Interleaved ones, like two columns of a matrix, don't.
bool overlap(const DenseState& a, const DenseState& b);

DenseState transposed(DenseState state);

struct IndicesState {
  Array<std::int32_t> values;
  Index largest = -1;
  bool ascending = true;  // Strictly.
  Index mask_size = -1;   // If it stands for a mask.
  Index serial_number = next_serial_number();
  CachesByType caches;
};

/// Waits. Throws IndexError for an index that no array has.
std::shared_ptr<const IndicesState> check_indices(Device& device, IndexArray list, IndexBase base);

/// A graph keeps the whole list, through its buffer's pointer.
inline void add_buffers(QueueSet& queues, const Selection& selection) {
  if (selection.list) queues.add(BufferPtr(selection.list, selection.list->values.buffer.get()));
}

/// A checked Selection, for kernels.
struct SelectionView {
  Range range;
  const std::int32_t* list;

  explicit SelectionView(const Selection& selection)
      : range(selection.range), list(selection.list ? selection.list->values.data() : nullptr) {}
  LACUNA_INLINE Index operator[](Index i) const {
    return list != nullptr ? list[i] : range.first + i * range.step;
  }
};

/// The part of `whole` that two checked ranges select.
DenseState part_of(const DenseState& whole, Range rows, Range cols);

/// Throws unless kernels of the device can use this address for `count` elements.
BufferPtr borrow_checked(Device& device, const char* operation, const void* data, Index count,
                         Index alignment);

}  // namespace lacuna::detail
