#include "base/message.hpp"
#include "device/for_each.hpp"
#include "storage/dense.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {

std::shared_ptr<const IndicesState> check_indices(Device& device, IndexArray list, IndexBase base) {
  check_dimensions("Indices", list.size, 1);
  const QueueLock lock(device);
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

Selection Selection::within(Index extent, const char* dimension) const {
  if (everything) return {false, {0, extent, 1}, {}};
  if (list && list->mask_size >= 0 && list->mask_size != extent)
    fail<ShapeError>("a mask of ", list->mask_size, " elements doesn't fit ", extent, " ", dimension, "s");
  if (range.count == 0) return *this;
  const Index last = list ? list->largest : range.first + (range.count - 1) * range.step;
  for (const Index index : {list ? last : range.first, last}) {
    if (index < 0 || index >= extent)
      fail<IndexError>(dimension, " index ", index, " is outside the ", extent, " ", dimension, "s");
  }
  return *this;
}

}  // namespace lacuna::detail
