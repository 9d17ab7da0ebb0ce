#include "data/sparse.hpp"

#include <algorithm>

#include "core/backend.hpp"
#include "core/message.hpp"
#include "data/index_arrays.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

SparsePtr sparse_diagonal(DType dtype, Index rows, Index cols, Index ones) {
  check_dimensions("SparseMatrix", rows, cols);
  const Access access(current_device());
  return make_sparse(diagonal_pattern(current_device(), rows, cols, ones),
                     dense_filled(dtype, ones, 1, Layout::row_major, 1));
}

Participants participants_of(const SparseState& state) {
  Participants participants(current_device());
  add_buffers(participants, state);
  return participants;
}

}  // namespace

SparsePtr sparse_shape(DType dtype, Index rows, Index cols) {
  return std::make_shared<SparseState>(SparseState{rows, cols, nullptr, dense_shape(dtype, 0, 1), nullptr});
}

SparsePtr make_sparse(PatternPtr pattern, DensePtr values) {
  const CsrView csr = pattern->csr;
  return std::make_shared<SparseState>(
      SparseState{csr.rows, csr.cols, std::move(pattern), std::move(values), std::make_shared<Layouts>()});
}

void take_over(SparseState& destination, const SparseState& temporary) {
  auto layouts =
      std::make_shared<Layouts>(destination.layouts ? destination.layouts->policy() : LayoutPolicy{});
  destination = {temporary.rows, temporary.cols, temporary.pattern, temporary.values, std::move(layouts)};
}

void add_buffers(Participants& participants, const SparseState& state) {
  if (!state.pattern) return;
  participants.add(state.values->buffer);
  // A graph keeps the whole pattern, through the buffer's pointer.
  participants.add(BufferPtr(state.pattern, state.pattern->offsets.get()));
}

SparsePtr sparse_zero(DType dtype, Index rows, Index cols) { return sparse_diagonal(dtype, rows, cols, 0); }

SparsePtr sparse_identity(DType dtype, Index size) { return sparse_diagonal(dtype, size, size, size); }

SparseSize size_of(const SparseState& state) { return {state.rows, state.cols, state.values->rows}; }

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

void update_values(const SparsePtr& state, const std::function<void(DensePtr)>& write) {
  auto view = std::make_shared<DenseState>(*state->values);
  view->is_view = true;
  const std::shared_ptr<Layouts> layouts = state->layouts;
  const auto note_change = [&] {
    if (layouts) layouts->values_changed(current_device());
  };
  const Access access(participants_of(*state));
  try {
    write(std::move(view));
  } catch (...) {
    note_change();
    throw;
  }
  note_change();
}

void optimize(const SparsePtr& state) {
  if (!state->pattern) return;
  const Access access(participants_of(*state));
  state->layouts->fix(current_device(), *state, state->layouts->policy().format);
}

void set_format(const SparsePtr& state, Format format) {
  if (!state->layouts) state->layouts = std::make_shared<Layouts>();
  const Access access(participants_of(*state));
  if (format == Format::automatic || !state->pattern) {
    state->layouts->reset({format, format != Format::automatic});
  } else {
    state->layouts->fix(current_device(), *state, format);
  }
}

Format format_of(const SparseState& state) { return state.layouts ? state.layouts->format() : Format::csr; }

void make_empty(SparsePtr& state, DType dtype) { state = sparse_shape(dtype, 0, 0); }

SparsePtr empty_like(const SparseState& state) {
  SparsePtr empty = sparse_shape(state.dtype(), 0, 0);
  if (state.layouts) empty->layouts = std::make_shared<Layouts>(state.layouts->policy());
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
