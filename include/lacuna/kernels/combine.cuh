#pragma once

#include "lacuna/kernels/epilogue.hpp"
#include "lacuna/kernels/launch.cuh"

// How threads combine results. Whichever thread arrives last does the sum, always in the same order, so the
// bits don't depend on timing. CUB's block primitives would add 6 s to every user's .cu file.
namespace lacuna::detail {

inline constexpr unsigned whole_warp = 0xffffffffU;

template <class T>
__device__ __forceinline__ T shuffle(T value, int lane) {
  if constexpr (ComplexLike<T>) {
    return {shuffle(value.re, lane), shuffle(value.im, lane)};
  } else {
    return __shfl_sync(whole_warp, value, lane);
  }
}

/// Every lane gets the sum over its aligned group of `lanes`, a power of two.
template <class T>
__device__ __forceinline__ T group_sum(T value, int lanes = warp_lanes) {
  const int lane = threadIdx.x % warp_lanes;
  for (int distance = lanes / 2; distance > 0; distance /= 2) value = value + shuffle(value, lane ^ distance);
  return value;
}

/// Reads what another thread block of this kernel wrote.
template <class T>
__device__ __forceinline__ T load_published(const T* address) {
  if constexpr (ComplexLike<T>) {
    return {__ldcg(&address->re), __ldcg(&address->im)};
  } else {
    return __ldcg(address);
  }
}

/// Publishes this thread's writes. True for the last of `count` arrivals, which resets the counter and may
/// then use load_published. Only that one acquires, since a fence also empties the first-level cache that
/// holds x. Its thread block or warp must pass a barrier before its other threads read.
__device__ __forceinline__ bool arrives_last(unsigned* arrivals, unsigned count) {
  unsigned before = 0;
  asm volatile("atom.release.gpu.global.inc.u32 %0, [%1], %2;"
               : "=r"(before)
               : "l"(arrivals), "r"(count - 1)
               : "memory");
  if (before != count - 1) return false;
  asm volatile("fence.acq_rel.gpu;" ::: "memory");
  return true;
}

/// The result is in thread 0.
__device__ __forceinline__ Partial reduce_block(const Reduction& reduction, Partial partial) {
  __shared__ Partial of_warp[warp_lanes];
  const int lane = threadIdx.x % warp_lanes;
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2) {
    const int other = lane ^ distance;
    partial = reduction.combine(partial, {shuffle(partial.first, other), shuffle(partial.second, other),
                                          shuffle(partial.third, other)});
  }
  if (lane == 0) of_warp[threadIdx.x / warp_lanes] = partial;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (unsigned warp = 1; warp < blockDim.x / warp_lanes; ++warp)
      partial = reduction.combine(partial, of_warp[warp]);
  }
  return partial;
}

/// Every thread of the grid calls this once, at the end. True in the thread that stores the result.
__device__ __forceinline__ bool reduce_grid(const Reduction& reduction, Partial partial,
                                            const Scratch& scratch, Index pieces) {
  if (reduction.op == ReduceOp::none) return false;
  __shared__ bool is_last;
  partial = reduce_block(reduction, partial);
  if (threadIdx.x == 0) {
    scratch.partials[blockIdx.x] = partial;
    is_last = arrives_last(scratch.arrivals, gridDim.x);
  }
  __syncthreads();
  if (!is_last) return false;
  partial = reduction.identity();
#pragma unroll 4
  for (Index i = threadIdx.x; i < gridDim.x + pieces; i += blockDim.x) {
    const Partial& other = scratch.partials[i];
    partial = reduction.combine(partial, {__ldcg(&other.first), __ldcg(&other.second), __ldcg(&other.third)});
  }
  partial = reduce_block(reduction, partial);
  if (threadIdx.x == 0) reduction.store(partial);
  return threadIdx.x == 0;
}

/// A row whose entries are spread over the consecutive pieces [first, last].
struct SplitRow {
  Index row;
  Index first;
  Index last;
};

/// A whole warp stores one piece's sum, and the last warp to do so finishes the row. The row's share of a
/// reduction goes to the slot of its first piece, which that piece has set to the identity.
template <bool Reduces, class Epilogue, class X>
__device__ __forceinline__ void finish_split_row(const Epilogue& epilogue, const Scratch& scratch,
                                                 SplitRow split, Index piece, X sum) {
  // A tile can end one split row and begin another, so each piece has two carries.
  const auto carry = [&](Index number) {
    return static_cast<X*>(scratch.carries) + 2 * number + (number == split.last ? 0 : 1);
  };
  const int lane = threadIdx.x % warp_lanes;
  bool last = false;
  if (lane == 0) {
    *carry(piece) = sum;
    last =
        arrives_last(scratch.arrivals + 1 + split.first, static_cast<unsigned>(split.last - split.first + 1));
  }
  __syncwarp();
  if (!__any_sync(whole_warp, last)) return;
  X total{};
  for (Index number = split.first + lane; number <= split.last; number += warp_lanes)
    total = total + load_published(carry(number));
  total = group_sum(total);
  if (lane != 0) return;
  Partial partial = epilogue.sink.reduction.identity();
  finish<Reduces>(epilogue, {split.row, 0}, total, partial);
  if constexpr (Reduces) scratch.partials[gridDim.x + split.first] = partial;
}

}  // namespace lacuna::detail
