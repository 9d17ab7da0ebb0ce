#pragma once

#include <cmath>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// exp(score - largest), with its limits where either is infinite: scores of infinity share the weight, and
/// one of minus infinity has none.
template <class T>
LACUNA_INLINE T softmax_weight(T score, T largest) {
  return score == -static_cast<T>(HUGE_VAL) ? 0 : score == largest ? 1 : std::exp(score - largest);
}

/// What normalises a row's weights. A row without any keeps its zeros.
template <class T>
LACUNA_INLINE T softmax_divisor(T total) {
  return total == 0 ? 1 : total;
}

}  // namespace lacuna::detail
