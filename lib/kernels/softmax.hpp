#pragma once

#include <cmath>
#include <numbers>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// The most columns that a head may have in Q or in V, which is what a warp keeps in its registers.
inline constexpr Index widest_head = 256;

/// exp(score - largest), with its limits where either is infinite: scores of infinity share the weight, and
/// one of minus infinity has none.
template <class T>
LACUNA_INLINE T softmax_weight(T score, T largest) {
  const T difference = score == largest ? 0 : score - largest;
#ifdef __CUDA_ARCH__
  // This power's error grows with the difference, but the weight shrinks far faster.
  if constexpr (sizeof(T) == sizeof(float)) {
    float weight;
    asm("ex2.approx.ftz.f32 %0, %1;"
        : "=f"(weight)
        : "f"(score == -HUGE_VALF ? score : difference * std::numbers::log2e_v<float>));
    return weight;
  }
#endif
  return score == -static_cast<T>(HUGE_VAL) ? 0 : std::exp(difference);
}

/// What normalises a row's weights. A row without any keeps its zeros.
template <class T>
LACUNA_INLINE T softmax_divisor(T total) {
  return total == 0 ? 1 : total;
}

}  // namespace lacuna::detail
