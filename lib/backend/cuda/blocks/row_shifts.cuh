#pragma once

#include "backend/block_balance.hpp"
#include "backend/cuda/blocks/pivots.cuh"

// The row shifts of a block that has a whole thread block.
namespace lacuna::detail {

struct ThreadBlockTeam {
  int member;
  int size;

  LACUNA_INLINE static bool any(bool holds) {
#ifdef __CUDA_ARCH__
    holds = __syncthreads_or(holds ? 1 : 0) != 0;
#endif
    return holds;
  }
};

/// `largest` has the magnitude_bits of each row's largest entry. All threads call it.
template <class T>
__device__ __forceinline__ bool has_uneven_rows(const unsigned* largest, int size) {
  constexpr unsigned spread = uneven_bits<T> << (sizeof(RealPart<T>) == 4 ? 23 : 20);
  bool is_uneven = false;
  for (int i = threadIdx.x; i < size; i += blockDim.x)
    is_uneven = is_uneven || greater(largest[i], largest[0]) - lesser(largest[i], largest[0]) > spread;
  return ThreadBlockTeam::any(is_uneven);
}

/// All threads call it, before the factors' row numbers are written, whose memory is its scratch.
template <class T>
__device__ const std::int32_t* store_row_shifts(const BlockBatch& batch, const BlockMatrices& matrices,
                                                const BatchFactors& factors, Index member) {
  std::int32_t* shifts = factors.shifts + member * batch.size;
  auto* found = reinterpret_cast<float*>(shifts);
  find_row_shifts(ThreadBlockTeam{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)},
                  square_of<T>(matrices, batch, batch.block(member)), batch.size, found,
                  reinterpret_cast<float*>(factors.rows + member * batch.size));
  for (int i = threadIdx.x; i < batch.size; i += blockDim.x) shifts[i] = static_cast<int>(found[i]);
  __syncthreads();
  return shifts;
}

}  // namespace lacuna::detail
