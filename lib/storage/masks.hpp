#pragma once

#include "device/for_each.hpp"
#include "storage/mask.hpp"

// Builds masks, which is how entries are filtered without a counter for each.
namespace lacuna::detail {

inline Array<std::uint32_t> mask_words(Device& device, Index count) {
  return device.array<std::uint32_t>(count / warp_lanes + 1);
}

struct BitsOfWord {
  const std::uint32_t* words;
  LACUNA_HD Index operator()(Index i) const { return count_bits(words[i]); }
};

inline Mask with_counts(Device& device, const Array<std::uint32_t>& words) {
  return {words, prefix_sums(device, words.size, BitsOfWord{words.data()})};
}

template <class F>
struct MarkPositions {
  std::uint32_t* words;
  Index count;
  F holds;

  LACUNA_HD void operator()(Index word) const {
    const std::uint32_t bits = lanes_where(
        [&](int lane) { return word * warp_lanes + lane < count && holds(word * warp_lanes + lane); });
    one_lane([&] { words[word] = bits; });
  }
};

/// Marks each i below count for which holds(i).
template <class F>
Mask mark(Device& device, Index count, F holds) {
  const auto words = mask_words(device, count);
  for_each<warp_lanes>(device, words.size, MarkPositions<F>{words.data(), count, holds});
  return with_counts(device, words);
}

template <class F>
struct MarkEntries {
  std::uint32_t* words;
  CsrView csr;
  F holds;

  LACUNA_HD void operator()(Index group) const {
    const Index first = group * entries_per_warp(csr);
    RowFinder finder(csr, first);
    for (Index start = first; start < first + entries_per_warp(csr) && start <= csr.nnz;
         start += warp_lanes) {
      const std::uint32_t bits = lanes_where([&](int lane) {
        if (start == csr.nnz) return false;
        const Index row = finder.row_of(start, lane);
        return start + lane < csr.nnz && holds(row, start + lane);
      });
      one_lane([&] { words[start / warp_lanes] = bits; });
    }
  }
};

/// Marks each entry for which holds(row, entry).
template <class F>
Mask mark_entries(Device& device, const CsrView& csr, F holds) {
  const auto words = mask_words(device, csr.nnz);
  for_each<warp_lanes>(device, csr.nnz / entries_per_warp(csr) + 1, MarkEntries<F>{words.data(), csr, holds});
  return with_counts(device, words);
}

}  // namespace lacuna::detail
