// The public ways to name and to find rows, columns and elements.
#include "base/message.hpp"
#include "formats/locality.hpp"
#include "formats/slicing.hpp"
#include "lacuna/front/selection.hpp"
#include "storage/index_arrays.hpp"
#include "storage/lists.hpp"
#include "storage/sparse.hpp"

namespace lacuna {
namespace {

Indices as_indices(const detail::Array<std::int32_t>& list) {
  return std::span<const std::int32_t>(list.data(), static_cast<std::size_t>(list.size));
}

}  // namespace

detail::Range range(Index first, Index end, Index step) {
  using detail::largest_dimension;
  if (step == 0) detail::fail<IndexError>("range(", first, ", ", end, ", 0): the step can't be 0");
  for (const Index number : {first, end, step}) {
    if (number < -largest_dimension || number > largest_dimension)
      detail::fail<IndexError>("range: ", number, " is beyond the largest size, ", largest_dimension);
  }
  const Index distance = step > 0 ? end - first : first - end;
  return {first, distance > 0 ? detail::ceil_div(distance, step > 0 ? step : -step) : 0, step};
}

Indices::Indices(detail::IndexArray list, IndexBase base)
    : state_(detail::check_indices(detail::current_device(), list, base)) {}

Index Indices::size() const { return state_ ? state_->values.size : 0; }

const std::int32_t* Indices::data() const { return state_ ? state_->values.data() : nullptr; }

std::vector<Index> Indices::to_host() const {
  if (size() == 0) return {};
  return detail::copy_to_host(state_->values.buffer->device(), state_->values.data(), size());
}

Indices detail::find_nonzeros(const DenseState& mask) {
  Device& device = current_device();
  const QueueLock lock(device);
  return as_indices(nonzero_positions(device, mask));
}

Indices detail::marked_by(const DensePtr& mask) {
  const auto found = state_of(find_nonzeros(*mask));
  return Indices(
      std::shared_ptr<const IndicesState>(new IndicesState{found->values, found->largest, true, mask->rows}));
}

void detail::require_row_or_column(Index rows, Index cols) {
  if (rows != 1 && cols != 1)
    fail<ShapeError>("assignment: a selection of ", rows, " x ", cols,
                     " can't take a vector; use repeat_rows() or repeat_cols()");
}

Indices detail::locality_order_of(const SparsePtr& matrix) {
  if (matrix->rows != matrix->cols)
    fail<ShapeError>("locality_order: the matrix is ", matrix->rows, " x ", matrix->cols,
                     ", but must be square");
  if (matrix->rows == 0) return {};
  Device& device = current_device();
  const QueueLock lock(queues_of(device, *matrix));
  device.require_not_capturing("find an order");
  const CsrView csr = matrix->pattern->csr;
  return Indices(find_locality_order(device, csr, detect_block_size(device, csr)));
}

Indices complement(const Selector& list, Index size) {
  detail::check_dimensions("complement", size, 1);
  const detail::Selection listed = selection_of(list).within(size, "element");
  detail::Device& device = detail::current_device();
  detail::QueueSet queues(device);
  add_buffers(queues, listed);
  const detail::QueueLock lock(std::move(queues));
  return as_indices(unlisted_positions(device, listed, size));
}

}  // namespace lacuna
