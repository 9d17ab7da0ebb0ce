#include "storage/sparse.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "device/recording.hpp"
#include "device/rehearsal.hpp"
#include "storage/index_arrays.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {

std::shared_ptr<MatrixHistory> MatrixHistory::successor() const {
  const std::scoped_lock lock(mutex);
  return std::make_shared<MatrixHistory>(policy);
}

void MatrixHistory::values_changed(Device& device) {
  const std::scoped_lock lock(mutex);
  if (Rehearsal* rehearsal = Rehearsal::active()) rehearsal->note_write(this);
  if (Recording* capture = device.recording()) {
    changes_unseen = changes_unseen || capture->is_foreign();
    ++captured_version;
    capture->after_replay([self = shared_from_this(), &device] { self->values_changed(device); });
  } else {
    ++version;
  }
}

SparsePtr sparse_shape(DType dtype, Index rows, Index cols) {
  return std::make_shared<SparseState>(SparseState{rows, cols, nullptr, dense_shape(dtype, 0, 1), nullptr});
}

SparsePtr make_sparse(PatternPtr pattern, DensePtr values) {
  const CsrView csr = pattern->csr;
  return std::make_shared<SparseState>(SparseState{csr.rows, csr.cols, std::move(pattern), std::move(values),
                                                   std::make_shared<MatrixHistory>()});
}

void take_over(SparseState& destination, const SparseState& temporary) {
  auto history = destination.history ? destination.history->successor() : std::make_shared<MatrixHistory>();
  destination = {temporary.rows,     temporary.cols, owned(temporary.pattern), temporary.values,
                 std::move(history), false,          temporary.members};
}

void add_buffers(QueueSet& queues, const SparseState& state) {
  if (!state.pattern) return;
  queues.add(state.values->buffer);
  queues.add(state.pattern->device());
  queues.keep(state.pattern);
}

QueueSet queues_of(Device& device, const SparseState& state) {
  QueueSet queues(device);
  add_buffers(queues, state);
  return queues;
}

SparsePtr sparse_diagonal(Device& device, DType dtype, Index rows, Index cols, Index entries) {
  check_dimensions("SparseMatrix", rows, cols);
  const QueueLock lock(device);
  return make_sparse(diagonal_pattern(device, rows, cols, entries),
                     dense_allocated(device, dtype, entries, 1, Layout::row_major));
}

SparsePtr sparse_zero(Device& device, DType dtype, Index rows, Index cols) {
  return sparse_diagonal(device, dtype, rows, cols, 0);
}

SparseSize size_of(const SparseState& state) {
  return state.pattern ? SparseSize{state.rows, state.cols, state.pattern->csr.nnz, state.members}
                       : SparseSize{};
}

SparsePtr member_view(const SparseState& whole, Index k) {
  const auto [rows, cols, nnz, count] = size_of(whole);
  if (k < 0 || k >= count) fail<IndexError>("member ", k, " is outside the ", count, " SparseBlocks");
  SparsePtr view = make_sparse(
      whole.pattern, std::make_shared<DenseState>(part_of(*whole.values, {k * nnz, nnz, 1}, {0, 1, 1})));
  view->is_view = true;
  view->history->changes_unseen = true;  // The whole may be written.
  return view;
}

DensePtr member_values(const SparseState& whole) {
  const SparseSize size = size_of(whole);
  DensePtr view = dense_shape(whole.dtype(), size.members, size.nnz);
  view->buffer = whole.values->buffer;
  view->data = whole.values->data;
  view->is_view = true;
  return view;
}

SparsePtr view_of_all(const SparseState& whole) {
  return std::make_shared<SparseState>(SparseState{
      whole.rows, whole.cols, whole.pattern, view_of_all(*whole.values), whole.history, true, whole.members});
}

const DenseState& values_of(const SparseState& state) { return *state.values; }

Index find_entry(const SparseState& state, Index row, Index col) {
  Selection{false, {row, 1, 1}, {}}.within(state.rows, "row");
  Selection{false, {col, 1, 1}, {}}.within(state.cols, "column");
  Device& device = state.pattern->device();
  const CsrView csr = state.pattern->csr;
  const std::vector<Index> ends =
      csr.offsets.wide ? copy_to_host(device, static_cast<const std::int64_t*>(csr.offsets.data) + row, 2)
                       : copy_to_host(device, static_cast<const std::int32_t*>(csr.offsets.data) + row, 2);
  const std::vector<Index> columns = copy_to_host(device, csr.columns + ends[0], ends[1] - ends[0]);
  const auto found = std::lower_bound(columns.begin(), columns.end(), col);
  return found != columns.end() && *found == col ? ends[0] + (found - columns.begin()) : -1;
}

void update_values(Device& device, const SparsePtr& state, const std::function<void(DensePtr)>& write) {
  DensePtr view = view_of_all(*state->values);
  const std::shared_ptr<MatrixHistory> history = state->history;
  const auto note_change = [&] {
    if (history) history->values_changed(device);
  };
  const QueueLock lock(queues_of(device, *state));
  try {
    write(std::move(view));
  } catch (...) {
    note_change();
    throw;
  }
  note_change();
}

void make_empty(SparsePtr& state, DType dtype) { state = sparse_shape(dtype, 0, 0); }

SparsePtr empty_like(const SparseState& state) {
  SparsePtr empty = sparse_shape(state.dtype(), 0, 0);
  if (state.history) empty->history = state.history->successor();
  return empty;
}

void clear_contents(SparseState& state) noexcept {
  state = {0, 0, nullptr, state.values, nullptr};
  clear_contents(*state.values);
}

void move_contents(SparseState& to, SparseState& from) noexcept {
  if (&to == &from) return;
  std::swap(to, from);
  clear_contents(from);
}

void swap_contents(SparseState& a, SparseState& b) noexcept { std::swap(a, b); }

}  // namespace lacuna::detail
