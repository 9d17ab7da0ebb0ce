#include "storage/dense.hpp"

#include <cstdlib>

#include "base/message.hpp"
#include "base/serial_number.hpp"
#include "device/rehearsal.hpp"
#include "storage/dense_moves.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {
namespace {

/// An array's bytes: `count` runs of `length`, which start `period` apart.
struct ByteRuns {
  std::intptr_t first;
  Index length;
  Index period;
  Index count;

  std::intptr_t end() const { return first + (count - 1) * period + length; }
};

ByteRuns byte_runs(const DenseState& state) {
  const Index bytes = size_of(state.dtype);
  struct Axis {
    Index count;
    Index stride;
  };
  Axis outer{state.rows, state.rows > 1 ? state.row_stride * bytes : 0};
  Axis inner{state.cols, state.cols > 1 ? state.col_stride * bytes : 0};
  auto first = reinterpret_cast<std::intptr_t>(state.data);
  for (Axis* axis : {&outer, &inner}) {
    if (axis->stride < 0) first += (axis->count - 1) * axis->stride;
    axis->stride = std::abs(axis->stride);
  }
  if (outer.stride < inner.stride) std::swap(outer, inner);
  return {first, (inner.count - 1) * inner.stride + bytes, outer.stride, outer.count};
}

}  // namespace

DensePtr dense_shape(DType dtype, Index rows, Index cols, Layout layout) {
  const bool by_rows = layout == Layout::row_major;
  return std::make_shared<DenseState>(
      DenseState{nullptr, nullptr, rows, cols, by_rows ? cols : 1, by_rows ? 1 : rows, dtype, layout});
}

void allocate(Device& device, DenseState& state) {
  if (state.buffer) return;
  state.buffer = device.allocate(state.rows * state.cols, size_of(state.dtype));
  state.data = state.buffer->data();
}

bool is_packed(const DenseState& state, Layout layout) {
  const bool by_rows = layout == Layout::row_major;
  return (state.rows <= 1 || state.row_stride == (by_rows ? state.cols : 1)) &&
         (state.cols <= 1 || state.col_stride == (by_rows ? 1 : state.rows));
}

bool overlap(const DenseState& a, const DenseState& b) {
  if (a.data == nullptr || b.data == nullptr || a.rows * a.cols == 0 || b.rows * b.cols == 0) return false;
  const ByteRuns left = byte_runs(a);
  const ByteRuns right = byte_runs(b);
  if (left.end() <= right.first || right.end() <= left.first) return false;
  if (left.period != right.period || left.period == 0) return true;
  const Index phase = ((right.first - left.first) % left.period + left.period) % left.period;
  return phase < left.length || phase + right.length > left.period;
}

DenseState transposed(DenseState state) {
  std::swap(state.rows, state.cols);
  std::swap(state.row_stride, state.col_stride);
  state.layout = flipped(state.layout);
  return state;
}

DensePtr dense_allocated(Device& device, DType dtype, Index rows, Index cols, Layout layout) {
  check_dimensions("dense array", rows, cols);
  DensePtr state = dense_shape(dtype, rows, cols, layout);
  const QueueLock lock(device);
  allocate(device, *state);
  return state;
}

DensePtr dense_copied(Device& device, DType dtype, Index rows, Index cols, Layout layout, RawValues values) {
  check_dimensions("dense array", rows, cols);
  if (values.size != rows * cols)
    fail<ShapeError>("dense array: ", rows, " x ", cols, " takes ", rows * cols, " values, but there are ",
                     values.size);
  DensePtr state = dense_allocated(device, dtype, rows, cols, layout);
  const QueueLock lock(device);
  device.transfer(state->data, values.data, values.size * size_of(dtype));
  return state;
}

BufferPtr borrow_checked(Device& device, const char* operation, const void* data, Index count,
                         Index alignment) {
  const QueueLock lock(device);
  if (count > 0 && data == nullptr)
    fail<DeviceError>(operation, ": a null pointer can't hold ", count, " elements");
  if (count > 0 && !device.can_read(data))
    fail<DeviceError>(operation, ": ", device.info().name, " can't read the address ", data,
                      "; copy host data into a container");
  if (reinterpret_cast<std::intptr_t>(data) % alignment != 0)
    fail<DeviceError>(operation, ": the address ", data, " isn't a multiple of the element's ", alignment,
                      " bytes");
  return device.borrow(data);
}

void require_on_gpu(const char* operation, const BufferPtr& buffer) {
  if (buffer && !buffer->device().is_cuda())
    fail<DeviceError>(operation, ": this operand lives on the CPU; make it on a CUDA context");
}

DensePtr dense_wrapped(Device& device, DType dtype, const void* data, Index rows, Index cols, Layout layout,
                       Index stride) {
  check_dimensions("wrap", rows, cols);
  DensePtr state = dense_shape(dtype, rows, cols, layout);
  Index& outer = layout == Layout::row_major ? state->row_stride : state->col_stride;
  if (stride != 0 && stride < outer)
    fail<ShapeError>("wrap: the stride ", stride, " is less than the ", outer,
                     " elements that it must step over");
  if (stride != 0) outer = stride;
  state->buffer = borrow_checked(device, "wrap", data, rows * cols, size_of(dtype));
  state->buffer->lend();
  state->data = state->buffer->data();
  state->is_view = true;
  return state;
}

DenseState part_of(const DenseState& whole, Range rows, Range cols) {
  DenseState part = whole;
  if (rows.count > 0 && cols.count > 0) {
    part.data = static_cast<char*>(whole.data) +
                (rows.first * whole.row_stride + cols.first * whole.col_stride) * size_of(whole.dtype);
  }
  part.rows = rows.count;
  part.cols = cols.count;
  if (rows.count > 1) part.row_stride *= rows.step;
  if (cols.count > 1) part.col_stride *= cols.step;
  part.is_view = true;
  return part;
}

DensePtr checked_part(const DenseState& whole, const Selection& rows, const Selection& cols) {
  return std::make_shared<DenseState>(
      part_of(whole, rows.within(whole.rows, "row").range, cols.within(whole.cols, "column").range));
}

DensePtr dense_element(const DenseState& whole, Index row, Index col) {
  return checked_part(whole, {false, {row, 1, 1}, {}}, {false, {col, 1, 1}, {}});
}

DensePtr dense_row(const DenseState& matrix, Index row) {
  return std::make_shared<DenseState>(
      transposed(*checked_part(matrix, {false, {row, 1, 1}, {}}, {true, {}, {}})));
}

DensePtr view_of_all(const DenseState& whole) {
  auto view = std::make_shared<DenseState>(whole);
  view->is_view = true;
  return view;
}

void* lent_data(const DenseState& state) {
  if (!state.buffer) return state.data;
  if (Observer* observer = active_observer()) observer->expose(state, true);
  state.buffer->lend();
  if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && !state.buffer->device().is_cuda())
    rehearsal->note_host_work();
  return state.data;
}

void read_dense(const DenseState& state, Layout layout, void* host) {
  if (state.rows * state.cols == 0) return;
  if (Observer* observer = active_observer()) observer->expose(state, false);
  Device& device = state.buffer->device();
  const QueueLock lock(device);
  DenseState source = state;
  if (!is_packed(state, layout)) {
    source = *dense_shape(state.dtype, state.rows, state.cols, layout);
    allocate(device, source);
    select_dense(device, source, state, Selection{false, {0, state.rows, 1}, {}},
                 Selection{false, {0, state.cols, 1}, {}});
  }
  device.transfer(host, source.data, state.rows * state.cols * size_of(state.dtype));
}

void make_empty(DensePtr& state, DType dtype) { state = dense_shape(dtype, 0, 0); }

DensePtr empty_like(const DenseState& state) { return dense_shape(state.dtype, 0, 0, state.layout); }

void clear_contents(DenseState& state) noexcept {
  state = DenseState{.buffer = {}, .dtype = state.dtype, .layout = state.layout};
}

void move_contents(DenseState& to, DenseState& from) noexcept {
  if (&to == &from) return;
  to = from;
  clear_contents(from);
}

void swap_contents(DenseState& a, DenseState& b) noexcept {
  std::swap(a, b);
  a.written_at = b.written_at = next_serial_number();
}

}  // namespace lacuna::detail
