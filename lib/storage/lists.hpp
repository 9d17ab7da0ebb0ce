#pragma once

#include "lacuna/kernels/sparse_views.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {

/// How to find an index in a list: in a table if the list has no repeats and is dense enough, or else by
/// bisection.
struct ListLookup {
  Array<std::int32_t> position_of;  // -1 for an index that isn't listed.
  Array<std::uint32_t> sorted;
  Array<std::uint32_t> positions;  // Where each of `sorted` came from. Both are empty if the list ascends.
};

/// For an index of the source, the positions in a checked selection that name it.
struct Matches {
  struct Span {
    Index first;
    Index count;
  };

  Range range;
  const std::int32_t* position_of = nullptr;
  Index largest = -1;
  const std::uint32_t* sorted = nullptr;
  const std::uint32_t* positions = nullptr;

  LACUNA_INLINE Span of(Index index) const {
    if (position_of != nullptr) {
      const Index found = index <= largest ? position_of[index] : -1;
      return {found, found >= 0 ? 1 : 0};
    }
    if (sorted == nullptr) {
      const Index distance = index - range.first;
      if (range.step == 1) return {distance, distance >= 0 && distance < range.count ? 1 : 0};
      const Index found = distance / range.step;
      return {found, found >= 0 && found < range.count && found * range.step == distance ? 1 : 0};
    }
    const Index first = partition_point(0, range.count, [&](Index i) { return sorted[i] < index; });
    return {first, partition_point(first, range.count, [&](Index i) { return sorted[i] <= index; }) - first};
  }

  /// The matches of one index come in ascending order of position.
  LACUNA_INLINE Index position(Index match) const { return positions != nullptr ? positions[match] : match; }

  bool is_interval() const { return sorted == nullptr && position_of == nullptr && range.step == 1; }
  bool may_repeat() const { return positions != nullptr; }
};

/// A list's lookup is built on first use, and lives as long as the list.
Matches matches_of(Device& user, const Selection& selection);

bool same_indices(Device& device, const IndicesState& a, const IndicesState& b);

// Both ascend, and wait.
Array<std::int32_t> nonzero_positions(Device& device, const DenseState& vector);
Array<std::int32_t> unlisted_positions(Device& device, const Selection& listed, Index size);

}  // namespace lacuna::detail
