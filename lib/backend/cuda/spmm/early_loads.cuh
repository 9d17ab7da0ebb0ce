#pragma once

#include <cuda_pipeline_primitives.h>

#include "lacuna/kernels/epilogue.hpp"
#include "lacuna/kernels/sparse_views.hpp"

// Loads that a warp starts long before it needs them, and that take no registers.
namespace lacuna::detail {

/// Starts a copy to shared memory, of zeros unless the source `exists`.
template <class T>
__device__ __forceinline__ void start_copy(T* to, const T* from, bool exists = true) {
#if __CUDA_ARCH__ >= 800
  const auto address = static_cast<unsigned>(__cvta_generic_to_shared(to));
  const int bytes = exists ? sizeof(T) : 0;
  if constexpr (sizeof(T) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(address), "l"(from), "r"(bytes)
                 : "memory");
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(address), "l"(from), "n"(sizeof(T)),
                 "r"(bytes)
                 : "memory");
  }
#else
  *to = exists ? *from : T{};
#endif
}

/// For a packet that the warps beside this one want too, and whose neighbours are wanted next.
template <class T>
__device__ __forceinline__ void start_shared_copy(T* to, const T* from) {
  static_assert(sizeof(T) == 16);
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.ca.shared.global.L2::256B [%0], [%1], 16;" ::"r"(
                   static_cast<unsigned>(__cvta_generic_to_shared(to))),
               "l"(from)
               : "memory");
#else
  *to = *from;
#endif
}

/// Prefetches the epilogue's addends. All warps reach it at about the same time, and would wait for memory
/// together.
template <int Height>
__device__ __forceinline__ void prefetch_addends(const LinearTerms& linear, Position corner, int width,
                                                 const Extent& extent, int bytes) {
  if (linear.count == 0 || linear.terms[0].array.data == nullptr) return;
  const Strided& array = linear.terms[0].array;
  const int cols = static_cast<int>(lesser<Index>(width, extent.cols - corner.col));
  const int per_sector_pair = 64 / bytes;
  const int row_step = extent.by_columns ? per_sector_pair : 1;
  const int col_step = extent.by_columns ? 1 : per_sector_pair;
  const int across = static_cast<int>(ceil_div(cols, col_step));
  for (int i = threadIdx.x % warp_lanes; i / across * row_step < Height; i += warp_lanes) {
    const Index element = (corner.row + i / across * row_step) * array.row_stride +
                          (corner.col + i % across * col_step) * array.col_stride;
    asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const char*>(array.data) + element * bytes));
  }
}

}  // namespace lacuna::detail
