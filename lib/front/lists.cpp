// Lists of indices are computed as vectors of doubles, which hold every index exactly.
#include "lacuna/front/lists.hpp"

#include <span>

#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/front/row_reductions.hpp"
#include "storage/sequences.hpp"

namespace lacuna {
namespace detail {
namespace {

QueueSet queues_with(const DenseState& vector) {
  QueueSet queues(current_device());
  queues.add(vector.buffer);
  return queues;
}

AnyExpression as_doubles(const Indices& list) { return {Kind::vector, list_as_vector(list, DType::f64)}; }

Indices list_from(const char* operation, const AnyExpression& value) {
  const DensePtr vector = dense_shape(DType::f64, 0, 1);
  assign_to(vector, value);
  return vector_as_list(operation, vector);
}

template <class I>
Indices checked(const Array<I>& list) {
  return std::span<const I>(list.data(), static_cast<std::size_t>(list.size));
}

}  // namespace

DensePtr list_as_vector(const Indices& list, DType dtype) {
  Device& device = current_device();
  QueueSet queues(device);
  add_buffers(queues, selection_of(Selector(list)));
  const QueueLock lock(std::move(queues));
  DensePtr vector = dense_allocated(device, dtype, list.size(), 1, Layout::row_major);
  if (list.size() > 0)
    device.submit([&device, from = state_of(list), to = *vector] { copy_indices(device, *from, to); });
  return vector;
}

Indices vector_as_list(const char* operation, const DensePtr& vector) {
  const QueueLock lock(queues_with(*vector));
  current_device().require_not_capturing("wait for a list of indices");
  return Indices(indices_from(current_device(), operation, *vector));
}

Indices order_of(const DensePtr& vector) {
  const QueueLock lock(queues_with(*vector));
  current_device().require_not_capturing("wait for a list of indices");
  return checked(sorting_order(current_device(), *vector));
}

Indices first_of_equals(const DensePtr& sorted) {
  const QueueLock lock(queues_with(*sorted));
  current_device().require_not_capturing("wait to learn which elements repeat");
  return checked(starts_of_runs(current_device(), *sorted));
}

Indices combine_lists(double factor, const Indices& list, double shift, double sign, const Indices* other) {
  const AnyExpression scaled = factor * as_doubles(list) + shift;
  return list_from("arithmetic on Indices", other != nullptr ? scaled + sign * as_doubles(*other) : scaled);
}

Index position_of(ReduceOp extreme, const DensePtr& vector) {
  const QueueLock lock(queues_with(*vector));
  return find_value(current_device(), *vector, *reduce(TreeOf({Kind::vector, vector}), extreme, DType::f64));
}

}  // namespace detail

Indices::Indices(detail::Range range) : Indices(detail::list_from("Indices", detail::numbers_in(range))) {}

Indices Indices::operator()(const Selector& positions) const {
  using namespace detail;  // NOLINT(google-build-using-namespace)
  return list_from(
      "Indices", select(as_doubles(*this), Selections{selection_of(positions), selection_of(Selector(all))}));
}

}  // namespace lacuna
