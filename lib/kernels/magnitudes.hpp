#pragma once

#include "lacuna/base/complex.hpp"

namespace lacuna::detail {
/// |re| + |im|, as LAPACK's cabs1. It is within a factor of 1.5 of the magnitude, and much cheaper.
template <class T>
LACUNA_INLINE RealPart<T> abs1(T value) {
  if constexpr (ComplexLike<T>) {
    return std::fabs(value.re) + std::fabs(value.im);
  } else {
    return std::fabs(value);
  }
}

/// value * 2^shift
template <class T>
LACUNA_INLINE T shifted(T value, int shift) {
  if (shift == 0) return value;
  if constexpr (ComplexLike<T>) {
    return {std::ldexp(value.re, shift), std::ldexp(value.im, shift)};
  } else {
    return std::ldexp(value, shift);
  }
}

}  // namespace lacuna::detail
