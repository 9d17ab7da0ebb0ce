#include "core/backend.hpp"
#include "core/message.hpp"
#include "data/dense.hpp"
#include "data/index_arrays.hpp"
#include "portable/for_each.hpp"

namespace lacuna {
namespace detail {
namespace {

std::shared_ptr<const IndicesState> check_indices(Device& device, IndexArray list, IndexBase base) {
  check_dimensions("Indices", list.size, 1);
  const Access access(device);
  const StagedIndices staged(device, list, base);
  const IndexView given = staged.view;
  auto state = std::make_shared<IndicesState>();
  state->values = device.array<std::int32_t>(list.size);
  if (list.size == 0) return state;

  // The first bad position, the first that doesn't ascend, and the complement of the largest index.
  unsigned long long found[3];
  const auto findings = filled_with_bytes<unsigned long long>(device, 3, 0xff);
  unsigned long long* finding = findings.data();
  std::int32_t* values = state->values.data();
  for_each(device, list.size, [=] LACUNA_HD(Index i) {
    values[i] = static_cast<std::int32_t>(given[i]);
    if (given.is_outside(i, largest_dimension)) atomic_lower(finding, static_cast<unsigned long long>(i));
    if (i > 0 && given[i] <= given[i - 1]) atomic_lower(finding + 1, static_cast<unsigned long long>(i));
    if (i + 1 == list.size || given[i + 1] < given[i])
      atomic_lower(finding + 2, ~static_cast<unsigned long long>(given[i]));
  });
  device.transfer(found, finding, sizeof(found));
  if (const auto bad = static_cast<Index>(found[0]); bad >= 0) {
    fail<IndexError>("Indices: index ", staged.written(bad), " at position ", bad, " is outside ", given.base,
                     " to ", largest_dimension - 1 + given.base);
  }
  state->ascending = static_cast<Index>(found[1]) < 0;
  state->largest = static_cast<Index>(~found[2]);
  return state;
}

}  // namespace

Selection Selection::within(Index extent, const char* dimension) const {
  if (everything) return {false, {0, extent, 1}, {}};
  if (range.count == 0) return *this;
  const Index last = list ? list->largest : range.first + (range.count - 1) * range.step;
  for (const Index index : {list ? last : range.first, last}) {
    if (index < 0 || index >= extent)
      fail<IndexError>(dimension, " index ", index, " is outside the ", extent, " ", dimension, "s");
  }
  return *this;
}

}  // namespace detail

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

std::vector<Index> Indices::to_host() const {
  if (size() == 0) return {};
  return detail::copy_to_host(state_->values.buffer->device(), state_->values.data(), size());
}

}  // namespace lacuna
