// SDDMM. A warp takes 32 consecutive entries, so long rows cost no more, and eight lanes share each dot
// product.
#include "cuda/cuda_backend.hpp"
#include "cuda/spmm/packets.cuh"
#include "portable/row_finder.hpp"

namespace lacuna::detail {
namespace {

constexpr int threads = 256;
constexpr int lanes = 8;

/// On an H100, R-MAT with 32 floats takes 1228 microseconds so, 1310 with 4 resident thread blocks, and 1480
/// with batches of 8.
template <bool Aligned, class T>
__global__ void __launch_bounds__(threads, Aligned && sizeof(T) == 4 ? 5 : 3)
    sampled_kernel(const __grid_constant__ SampledProduct job) {
  constexpr int size = Packet<T>::size;
  constexpr int batch = 4;
  const int lane = threadIdx.x % warp_lanes;
  const int member = lane % lanes;
  const Index entry = Index{blockIdx.x} * threads + threadIdx.x;
  const bool exists = entry < job.csr.nnz;
  begin_pass();
  if (entry - lane >= job.csr.nnz) return;
  const int col = exists ? job.csr.columns[entry] : 0;
  const int row = static_cast<int>(RowFinder(job.csr, entry - lane).row_of(entry - lane, lane));
  T mine{};
#pragma unroll 1
  for (int first = 0; first < lanes; first += batch) {
    int rows[batch];
    int cols[batch];
    T sums[batch]{};
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      rows[n] = shuffle(row, lane - member + first + n);
      cols[n] = shuffle(col, lane - member + first + n);
    }
    for (Index k = member * size; k < job.depth; k += lanes * size) {
      Packet<T> rights[batch];
#pragma unroll
      for (int n = 0; n < batch; ++n) rights[n] = load_packet<Aligned, T>(job.right, {cols[n], k}, job.depth);
      Packet<T> left;
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        // Neighbouring entries mostly share their row.
        if (n == 0 || rows[n] != rows[n - 1])
          left = load_packet<Aligned, T>(job.left, {rows[n], k}, job.depth);
        const Packet<T>& right = rights[n];
#pragma unroll
        for (int m = 0; m < size; ++m) {
          sums[n] = multiply_add(conjugate(left.elements[m], job.left.conjugated),
                                 conjugate(right.elements[m], job.right.conjugated), sums[n]);
        }
      }
    }
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const T total = group_sum(sums[n], lanes);
      if (member == first + n) mine = total;
    }
  }
  if (exists) job.finish(entry, mine);
}

}  // namespace

cudaError_t launch_sampled_product(const SampledProduct& job, const Launch& launch) {
  const auto blocks = static_cast<unsigned>(ceil_div(job.csr.nnz, threads));
  return dispatch(job.dtype, [&]<class T>(T) {
    const bool aligned = has_aligned_packets(job.left, job.depth, job.dtype) &&
                         has_aligned_packets(job.right, job.depth, job.dtype);
    return aligned ? launch_pass<sampled_kernel<true, T>>(blocks, threads, launch, job)
                   : launch_pass<sampled_kernel<false, T>>(blocks, threads, launch, job);
  });
}

}  // namespace lacuna::detail
