// The shifts of blocks that are too large for one warp's registers.
#include "backend/block_balance.hpp"
#include "backend/cuda/cuda_backend.hpp"

namespace lacuna::detail {
namespace {

constexpr int most_threads = 1024;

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

/// The factors' memory isn't in use yet, so it serves as scratch.
template <class T>
__global__ void __launch_bounds__(most_threads)
    row_shifts_kernel(BlockBatch batch, BlockMatrices matrices, BatchFactors factors) {
  const Index member = blockIdx.x;
  const Index n = batch.size;
  choose_row_shifts(ThreadBlockTeam{static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)},
                    square_of<T>(matrices, batch, batch.block(member)),
                    reinterpret_cast<float*>(static_cast<T*>(factors.lu) + member * n * n),
                    factors.shifts + member * n);
}

}  // namespace

cudaError_t launch_row_shifts(const BlockBatch& batch, const BlockMatrices& matrices,
                              const BatchFactors& factors, cudaStream_t stream) {
  const int threads = lesser(static_cast<int>(ceil_div(batch.size, warp_lanes)) * warp_lanes, most_threads);
  return dispatch(batch.dtype, [&]<class T>(T) {
    return launch_kernel(row_shifts_kernel<T>, static_cast<unsigned>(batch.count), threads, 0, stream, batch,
                         matrices, factors);
  });
}

}  // namespace lacuna::detail
