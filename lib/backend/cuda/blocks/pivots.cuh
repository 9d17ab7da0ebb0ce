#pragma once

#include "backend/cuda/opaque.cuh"
#include "lacuna/kernels/combine.cuh"
#include "storage/block_jobs.hpp"

// Choosing a pivot with one integer maximum, and dividing by it.
namespace lacuna::detail {

/// The leading bits of |value|, which order as the magnitudes do. NaN comes above infinity.
template <class T>
__device__ __forceinline__ unsigned magnitude_bits(T value) {
  if constexpr (ComplexLike<T>) {
    return greater(magnitude_bits(value.re), magnitude_bits(value.im));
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

/// Whether a pivot with this reciprocal can divide: it was neither 0, infinite nor NaN.
template <class T>
__device__ __forceinline__ bool is_usable(T inverse) {
  return is_finite(inverse) && magnitude_bits(inverse) != 0;
}

__device__ __forceinline__ unsigned warp_max(unsigned value) {
#if __CUDA_ARCH__ >= 800
  return __reduce_max_sync(whole_warp, value);
#else
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    value = greater(value, __shfl_xor_sync(whole_warp, value, distance));
  return value;
#endif
}

/// Newton's method from the hardware's estimate, without division's slow path for subnormal numbers.
template <class T>
__device__ __forceinline__ T reciprocal(T value) {
  using R = RealPart<T>;
  if constexpr (ComplexLike<T>) {
    // Scaled by a power of two, so that the squares neither overflow nor vanish.
    R scale;
    if constexpr (std::is_same_v<R, float>) {
      scale = __uint_as_float(0x7f000000U - (magnitude_bits(value) & 0x7f800000U));
    } else {
      scale = __hiloint2double(static_cast<int>(0x7fe00000U - (magnitude_bits(value) & 0x7ff00000U)), 0);
    }
    const T near_one = scale * value;
    const R inverse = reciprocal(near_one.re * near_one.re + near_one.im * near_one.im);
    return scale * T{near_one.re * inverse, -near_one.im * inverse};
  } else {
    T estimate;
    if constexpr (std::is_same_v<T, float>) {
      asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(estimate) : "f"(value));
    } else {
      asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(estimate) : "d"(value));
      const T error = fma(-value, estimate, 1.0);
      estimate = fma(estimate, fma(error, error, error), estimate);
    }
    return fma(estimate, fma(-value, estimate, T{1}), estimate);
  }
}

/// value / pivot. One correction makes an exact quotient come out exact, so equal rows cancel to 0.
template <class T>
__device__ __forceinline__ T quotient(T value, T pivot, T inverse) {
  const T estimate = value * inverse;
  return multiply_add(multiply_add(-estimate, pivot, value), inverse, estimate);
}

}  // namespace lacuna::detail
