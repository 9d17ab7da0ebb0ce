#pragma once

#include <memory>

#include "lacuna/base/scalar_types.hpp"
#include "lacuna/storage/arrays.hpp"
#include "lacuna/storage/selection.hpp"

namespace lacuna::detail {

class Buffer;
class Device;
struct Plan;
using BufferPtr = std::shared_ptr<Buffer>;

/// A strided array of any scalar type. A vector is one column, and a scalar is 1 x 1.
struct DenseState {
  BufferPtr buffer;
  void* data = nullptr;
  Index rows = 0;
  Index cols = 0;
  Index row_stride = 0;
  Index col_stride = 0;
  DType dtype = DType::f64;
  Layout layout = Layout::row_major;
  bool is_view = false;
  Index written_at = 0;  // For a Scalar, a serial number from when it was last assigned or swapped.
  std::shared_ptr<const Plan> reduced_by =
      {};  // For the result of a reduction, so that explain() can show it.
};
using DensePtr = std::shared_ptr<DenseState>;

/// Packed strides and no memory yet.
DensePtr dense_shape(DType dtype, Index rows, Index cols, Layout layout = Layout::row_major);

DensePtr dense_copied(Device& device, DType dtype, Index rows, Index cols, Layout layout, RawValues values);
DensePtr dense_wrapped(Device& device, DType dtype, const void* data, Index rows, Index cols, Layout layout,
                       Index stride);

// Views. They throw IndexError for what is outside the array.
DensePtr checked_part(const DenseState& whole, const Selection& rows, const Selection& cols);
DensePtr view_of_all(const DenseState& whole);
DensePtr dense_element(const DenseState& whole, Index row, Index col);
DensePtr dense_row(const DenseState& matrix, Index row);

/// The address of the elements, for the user's own code.
void* lent_data(const DenseState& state);

void read_dense(const DenseState& state, Layout layout, void* host);

/// Whether the elements follow each other without gaps in this order.
bool is_packed(const DenseState& state, Layout layout);

/// Throws DeviceError for memory of the CPU back end.
void require_on_gpu(const char* operation, const BufferPtr& buffer);

// The operations that Handle and Owning call on a state.
void make_empty(DensePtr& state, DType dtype);
DensePtr empty_like(const DenseState& state);
void clear_contents(DenseState& state) noexcept;
void move_contents(DenseState& to, DenseState& from) noexcept;
void swap_contents(DenseState& a, DenseState& b) noexcept;

template <class T>
T read_element(const DenseState& state, Index row, Index col) {
  T value{};
  read_dense(*dense_element(state, row, col), Layout::row_major, &value);
  return value;
}

}  // namespace lacuna::detail
