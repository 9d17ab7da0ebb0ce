#pragma once

#include "kernels/sweep.hpp"
#include "lacuna/kernels/combine.cuh"

namespace lacuna::detail {

/// Such a total needs only one word.
template <class T>
__device__ __forceinline__ bool is_real_dot(const SweepTotal& total) {
  return !ComplexLike<T> && total.reduction().is_dot();
}

/// Each lane gets the total of its group of lanes. With one word it is a real sum.
template <int Words, int Lanes = warp_lanes>
__device__ __forceinline__ Partial warp_total(const Reduction& reduction, Partial partial) {
#pragma unroll(Words == 1 ? 5 : 1)
  for (int distance = Lanes / 2; distance > 0; distance /= 2) {
    const auto other = [&](double own) { return __shfl_xor_sync(whole_warp, own, distance); };
    if constexpr (Words == 1) {
      partial.first += other(partial.first);
    } else {
      partial =
          reduction.combine(partial, {other(partial.first), other(partial.second), other(partial.third)});
    }
  }
  return partial;
}

}  // namespace lacuna::detail
