#pragma once

#include "device/device.hpp"

namespace lacuna::detail {

LACUNA_INLINE int count_bits(std::uint32_t word) {
#ifdef __CUDA_ARCH__
  return __popc(word);
#else
  return __builtin_popcount(word);
#endif
}

/// Without words, every position is marked.
struct MaskView {
  const std::uint32_t* words = nullptr;
  const Index* before = nullptr;

  LACUNA_INLINE bool has(Index i) const { return words == nullptr || (words[i >> 5] >> (i & 31) & 1U) != 0; }

  /// How many positions before i are marked. i may be the end.
  LACUNA_INLINE Index rank(Index i) const {
    return words == nullptr ? i : before[i >> 5] + count_bits(words[i >> 5] & ((1U << (i & 31)) - 1));
  }
};

/// A bit for each position, and running counts for each word: 3 bits a position in all.
struct Mask {
  Array<std::uint32_t> words;
  Array<Index> before;

  MaskView view() const { return {words.data(), before.data()}; }
};

}  // namespace lacuna::detail
