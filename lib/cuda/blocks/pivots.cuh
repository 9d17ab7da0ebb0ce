#pragma once

#include "core/block_jobs.hpp"
#include "lacuna/kernels/combine.cuh"

// Choosing a pivot with one integer maximum, and dividing by it.
namespace lacuna::detail {

/// The leading bits of |value|, which order as the magnitudes do. NaN comes above infinity.
template <class T>
__device__ __forceinline__ unsigned magnitude_bits(T value) {
  if constexpr (ComplexLike<T>) {
    return max(magnitude_bits(value.re), magnitude_bits(value.im));
  } else if constexpr (std::is_same_v<T, float>) {
    return __float_as_uint(value) & 0x7fffffffU;
  } else {
    return static_cast<unsigned>(__double2hiint(value)) & 0x7fffffffU;
  }
}

template <class T>
__device__ __forceinline__ bool is_finite(T value) {
  return magnitude_bits(value) < (sizeof(RealPart<T>) == 4 ? 0x7f800000U : 0x7ff00000U);
}

/// A candidate's magnitude, with its row in the low bits and one more so that no candidate is 0. At least 12
/// bits of mantissa remain, so the chosen pivot is within 0.03% of the largest.
template <int Rows>
struct PivotKey {
  static constexpr unsigned row_mask = Rows <= 32 ? 31 : 127;

  template <class T>
  __device__ static unsigned of(T value, int row) {
    return (magnitude_bits(value) | (2 * row_mask + 1)) - row;
  }
  __device__ static int row(unsigned key) { return static_cast<int>(~key & row_mask); }
};

__device__ __forceinline__ unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(whole_warp, value);
#else
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    value = max(value, __shfl_xor_sync(whole_warp, value, distance));
  return value;
#endif
}

template <class T>
__device__ __forceinline__ T reciprocal(T value) {
  if constexpr (ComplexLike<T>) {
    // Scaled by a power of two, so that the squares neither overflow nor vanish.
    using R = RealPart<T>;
    R scale;
    if constexpr (std::is_same_v<R, float>) {
      scale = __uint_as_float(max(0x7f000000U - (magnitude_bits(value) & 0x7f800000U), 0x00800000U));
    } else {
      scale = __hiloint2double(
          static_cast<int>(max(0x7fe00000U - (magnitude_bits(value) & 0x7ff00000U), 0x00100000U)), 0);
    }
    const T near_one = scale * value;
    const R inverse = R{1} / (near_one.re * near_one.re + near_one.im * near_one.im);
    return scale * T{near_one.re * inverse, -near_one.im * inverse};
  } else {
    return T{1} / value;
  }
}

/// value / pivot. One correction makes an exact quotient come out exact, so equal rows cancel to 0.
template <class T>
__device__ __forceinline__ T quotient(T value, T pivot, T inverse) {
  const T estimate = value * inverse;
  return multiply_add(multiply_add(-estimate, pivot, value), inverse, estimate);
}

}  // namespace lacuna::detail
