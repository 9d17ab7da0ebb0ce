#pragma once

#include "lacuna/kernels/semiring.hpp"

namespace lacuna::detail {

/// As in GraphBLAS, a minimum or maximum leaves out a NaN.
template <BuiltinRing Which, class T>
struct Ring {
  using Value = T;

  LACUNA_INLINE static T identity() {
    return static_cast<T>(Which == BuiltinRing::min_plus ? HUGE_VAL
                          : Which == BuiltinRing::or_and ? 0
                                                         : -HUGE_VAL);
  }
  LACUNA_INLINE static T add(T a, T b) {
    return Which == BuiltinRing::min_plus ? std::fmin(a, b) : std::fmax(a, b);
  }
  LACUNA_INLINE static T multiply(T a, T b) {
    return Which == BuiltinRing::max_times ? a * b
           : Which == BuiltinRing::max_min ? std::fmin(a, b)
           : Which == BuiltinRing::or_and  ? static_cast<T>(a != 0 && b != 0)
                                           : a + b;
  }
};

/// Calls f with the ring.
#ifdef __CUDACC__
#pragma nv_exec_check_disable  // f may be for the host alone.
#endif
template <class T, class F>
LACUNA_INLINE auto for_ring(BuiltinRing which, F f) {
  switch (which) {
    case BuiltinRing::min_plus:
      return f(Ring<BuiltinRing::min_plus, T>{});
    case BuiltinRing::max_plus:
      return f(Ring<BuiltinRing::max_plus, T>{});
    case BuiltinRing::max_times:
      return f(Ring<BuiltinRing::max_times, T>{});
    case BuiltinRing::max_min:
      return f(Ring<BuiltinRing::max_min, T>{});
    default:
      return f(Ring<BuiltinRing::or_and, T>{});
  }
}

/// The same on the host, for a real type that is known at run time.
template <class F>
auto dispatch_ring(BuiltinRing which, DType dtype, F f) {
  return dispatch<real_types>(dtype, [&]<class T>(T) { return for_ring<T>(which, f); });
}

}  // namespace lacuna::detail
