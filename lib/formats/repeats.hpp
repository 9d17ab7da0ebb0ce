#pragma once

#include <cstring>

#include "device/for_each.hpp"
#include "device/scramble.hpp"

// Finds the values and rows that repeat. Equal hashes only suggest a repeat; each value is compared later.
namespace lacuna::detail {

/// Whether either would give the same products. A row's sum starts from +0, so a zero's sign doesn't matter.
template <class T>
LACUNA_INLINE bool same_value(T a, T b) {
  const auto same = [](auto p, auto q) { return p == q || (std::isnan(p) && std::isnan(q)); };
  return same(real_part(a), real_part(b)) && same(imag_part(a), imag_part(b));
}

template <class T>
LACUNA_INLINE std::uint64_t hash_of(T value, std::uint64_t hash = 0) {
  std::uint64_t words[(sizeof(T) + 7) / 8] = {};
  std::memcpy(words, &value, sizeof(T));
  for (const std::uint64_t word : words) hash = scramble(hash ^ word);
  return hash;
}

inline constexpr Index longest_table_row = 255;

/// Of the values, and their distances from the diagonal.
template <class V>
LACUNA_INLINE std::uint64_t hash_of_row(const CsrView& csr, const CsrValues& values, Index row) {
  const Index first = csr.offsets[row];
  const int length = static_cast<int>(lesser(csr.length(row), longest_table_row));
  std::uint64_t hash = 0;
  for (int k = 0; k < length; ++k)
    hash += hash_of(values.load<V>(first + k), (csr.columns[first + k] - row) * 0x9e3779b97f4a7c15ULL);
  return hash;
}

/// A set of hashes that threads fill at once, with the lowest item that has each.
struct HashSet {
  unsigned long long* hashes;  // 0 where there is none.
  unsigned long long* lowest;  // All ones at first.
  Index slots;
  int* count;  // It is followed by a flag that says whether the set has given up.
  int most;

  LACUNA_INLINE void give_up() const { atomic_write(count + 1, 1); }

  /// The hash's slot. `is_new` is called with its number and slot by the one thread that adds it.
  template <class IsNew>
  LACUNA_INLINE Index add(unsigned long long hash, Index item, IsNew is_new) const {
    hash |= 1;
    Index slot = static_cast<Index>((hash >> 32) * static_cast<std::uint64_t>(slots) >> 32);
    for (Index probes = 0; probes < slots; ++probes, slot = slot + 1 < slots ? slot + 1 : 0) {
      unsigned long long seen = atomic_peek(hashes + slot);
      if (seen == 0) {
        if (atomic_read(count + 1) != 0) return 0;
        seen = atomic_claim(hashes + slot, hash);
        if (seen == 0) {
          const int number = atomic_add(count, 1);
          number < most ? is_new(number, slot) : give_up();
        }
      }
      if (seen != 0 && seen != hash) continue;
      if (static_cast<unsigned long long>(item) < atomic_peek(lowest + slot))
        atomic_lower(lowest + slot, item);
      return slot;
    }
    give_up();
    return 0;
  }
};

/// A HashSet's memory.
struct HashSetArrays {
  HashSetArrays(Device& device, Index slots)
      : hashes(filled_with_bytes<unsigned long long>(device, slots, 0)),
        lowest(filled_with_bytes<unsigned long long>(device, slots, 0xff)),
        count(filled_with_bytes<int>(device, 2, 0)) {}

  HashSet set(Index most) const {
    return {hashes.data(), lowest.data(), hashes.size, count.data(), static_cast<int>(most)};
  }

  /// Waits. -1 if the set gave up.
  Index size() const {
    int found[2];
    count.buffer->device().transfer(found, count.data(), sizeof found);
    return found[1] != 0 ? -1 : found[0];
  }

  Array<unsigned long long> hashes;
  Array<unsigned long long> lowest;
  Array<int> count;
};

}  // namespace lacuna::detail
