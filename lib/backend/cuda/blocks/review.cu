// A thread block looks at the pivots of each block that is too large for the register kernel.
#include "backend/block_review.hpp"
#include "backend/cuda/blocks/row_shifts.cuh"
#include "backend/cuda/cuda_backend.hpp"

namespace lacuna::detail {
namespace {

constexpr int most_review_threads = 256;

template <class T>
__global__ void __launch_bounds__(most_review_threads)
    review_kernel(BlockBatch batch, BlockMatrices matrices, BatchFactors factors, unsigned char* scratch) {
  const Index member = blockIdx.x;
  const Index block = batch.block(member);
  const Index n = batch.size;
  const BlockReview<T, ThreadBlockTeam> review(
      {static_cast<int>(threadIdx.x), static_cast<int>(blockDim.x)}, square_of<T>(matrices, batch, block),
      matrices.conjugated, static_cast<T*>(factors.lu) + member * n * n, factors.rows + member * n,
      factors.shifts + member * n, scratch + member * n * review_bytes_per_row);
  const bool is_usable = review.accepts(batch.failed[block] != 0);
  if (threadIdx.x == 0) batch.failed[block] = is_usable ? 0 : 1;
}

}  // namespace

cudaError_t launch_block_review(const BlockBatch& batch, const BlockMatrices& matrices,
                                const BatchFactors& factors, void* scratch, cudaStream_t stream) {
  const auto threads =
      static_cast<int>(lesser<Index>(ceil_div(batch.size, warp_lanes) * warp_lanes, most_review_threads));
  return dispatch(batch.dtype, [&]<class T>(T) {
    return launch_kernel(review_kernel<T>, static_cast<unsigned>(batch.count), threads, 0, stream, batch,
                         matrices, factors, static_cast<unsigned char*>(scratch));
  });
}

}  // namespace lacuna::detail
