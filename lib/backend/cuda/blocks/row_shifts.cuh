#pragma once

#include "backend/block_balance.hpp"
#include "backend/cuda/blocks/pivots.cuh"

// How kernels find blocks with uneven rows, and shift them.
namespace lacuna::detail {

/// Stored in a block's failure flag, this leaves the block to a second kernel, which shifts its rows. Keeping
/// that code in the first kernel, even behind a call, costs 9% at size 32 and 20% at size 128 on an H100.
inline constexpr std::uint8_t uneven_mark = 2;

/// uneven_bits as a difference of magnitude_bits.
template <class T>
inline constexpr unsigned uneven_spread = uneven_bits<T> << (sizeof(RealPart<T>) == 4 ? 23 : 20);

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
  bool is_uneven = false;
  for (int i = threadIdx.x; i < size; i += blockDim.x)
    is_uneven =
        is_uneven || greater(largest[i], largest[0]) - lesser(largest[i], largest[0]) > uneven_spread<T>;
  return ThreadBlockTeam::any(is_uneven);
}

/// All threads call it. It uses the factors' row numbers as scratch, so it must run before they are written.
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
