// Sparse times dense for any pattern. A few lanes share a row and take a strip of at most 128 bytes of B, so
// the rows of B that a multiprocessor is using stay in its cache. Long rows are cut into chunks.
#include "cuda/cuda_backend.hpp"
#include "cuda/spmm/packets.cuh"

namespace lacuna::detail {
namespace {

constexpr int threads = 256;
constexpr int batch = 8;

/// The sum over `count` entries from `first`. The whole warp calls it, and goes on as long as any row does.
template <int Lanes, bool Aligned, class V, class X>
__device__ __forceinline__ Packet<X> sum_entries(const Spmm& product, Index first, int count, Index col,
                                                 Index cols) {
  constexpr int per_lane = batch / Lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int member = lane % Lanes;
  Packet<X> sum{};
  for (int done = 0; __any_sync(whole_warp, done < count); done += batch) {
    int columns[per_lane];
    V factors[per_lane];
#pragma unroll
    for (int n = 0; n < per_lane; ++n) {
      const int k = done + n * Lanes + member;
      columns[n] = k < count ? product.csr.columns[first + k] : -1;
      factors[n] = k < count ? product.values.load<V>(first + k) : V{};
    }
    Packet<X> packets[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const int row = shuffle(columns[n / Lanes], lane - member + n % Lanes);
      packets[n] =
          row >= 0 && col < cols ? load_packet<Aligned, X>(product.right, {row, col}, cols) : Packet<X>{};
    }
#pragma unroll
    for (int n = 0; n < batch; ++n)
      add_scaled(sum, shuffle(factors[n / Lanes], lane - member + n % Lanes), packets[n]);
  }
  return sum;
}

/// A column-major result passes through shared memory, so that neighbouring lanes write neighbouring rows.
template <int Lanes, class X>
__device__ __forceinline__ void finish_by_columns(const LinearEpilogue<X>& epilogue, Position corner,
                                                  Index cols, bool is_whole, const Packet<X>& sum) {
  constexpr int size = Packet<X>::size;
  constexpr int rows = threads / Lanes;
  __shared__ X sums[rows][Lanes * size + 1];
  __shared__ bool whole[rows];
#pragma unroll
  for (int n = 0; n < size; ++n) sums[threadIdx.x / Lanes][threadIdx.x % Lanes * size + n] = sum.elements[n];
  if (threadIdx.x % Lanes == 0) whole[threadIdx.x / Lanes] = is_whole;
  __syncthreads();
  const int row = threadIdx.x % rows;
  const int col = threadIdx.x / rows * size;
  Packet<X> mine;
#pragma unroll
  for (int n = 0; n < size; ++n) mine.elements[n] = sums[row][col + n];
  if (whole[row] && corner.col + col < cols)
    finish_packet(epilogue, {corner.row + row, corner.col + col}, cols, mine);
}

template <int Lanes, bool Aligned, class V, class X>
__global__ void __launch_bounds__(threads, 3)
    rows_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                Extent extent, Index first_col, X* chunk_sums) {
  constexpr int size = Packet<X>::size;
  constexpr int rows = threads / Lanes;
  const Index chunk_blocks = ceil_div(product.chunk_count, rows);
  const bool takes_chunks = blockIdx.x < chunk_blocks;
  const Index first_unit = (takes_chunks ? blockIdx.x : blockIdx.x - chunk_blocks) * rows;
  const Index unit = first_unit + threadIdx.x / Lanes;
  const Index strip = first_col + Index{blockIdx.y} * Lanes * size;
  const Index col = strip + threadIdx.x % Lanes * size;
  begin_pass();

  Index first = 0;
  Index count = -1;
  if (takes_chunks && unit < product.chunk_count) {
    const RowChunk chunk = product.chunks[unit];
    first = product.csr.offsets[chunk.row] + Index{chunk.number} * Spmm::chunk_span;
    count = lesser<Index>(product.csr.offsets[chunk.row + 1] - first, Spmm::chunk_span);
  } else if (!takes_chunks && unit < extent.rows) {
    first = product.csr.offsets[unit];
    count = product.csr.offsets[unit + 1] - first;
  }
  const bool has_work = count >= 0 && count <= Spmm::chunk_span;
  const Packet<X> sum = sum_entries<Lanes, Aligned, V, X>(
      product, first, has_work ? static_cast<int>(count) : 0, col, extent.cols);

  if (takes_chunks) {
#pragma unroll
    for (int n = 0; n < size; ++n) {
      if (has_work && col + n < extent.cols) chunk_sums[unit * extent.cols + col + n] = sum.elements[n];
    }
  } else if (extent.by_columns && warp_lanes / Lanes * sizeof(X) < 64) {
    finish_by_columns<Lanes>(epilogue, {first_unit, strip}, extent.cols, has_work, sum);
  } else if (has_work && col < extent.cols) {
    finish_packet(epilogue, {unit, col}, extent.cols, sum);
  }
}

/// Adds up each long row's chunks, in order.
template <class X>
__global__ void __launch_bounds__(threads)
    long_rows_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                     Index cols, const X* chunk_sums) {
  begin_pass();
  const Index index = Index{blockIdx.x} * threads + threadIdx.x;
  if (index >= product.chunk_count * cols) return;
  const RowChunk chunk = product.chunks[index / cols];
  if (chunk.number != 0) return;
  const Index count = ceil_div(product.csr.length(chunk.row), Spmm::chunk_span);
  X sum{};
#pragma unroll 8
  for (Index k = 0; k < count; ++k) sum = sum + chunk_sums[index + k * cols];
  finish_element(epilogue, {chunk.row, index % cols}, sum);
}

template <int Lanes, class V, class X>
cudaError_t launch_rows(const Spmm& product, const LinearEpilogue<X>& epilogue, const Extent& extent,
                        X* chunk_sums, const Launch& launch) {
  constexpr int rows = threads / Lanes;
  constexpr Index strip = Lanes * Packet<X>::size;
  const auto blocks =
      static_cast<unsigned>(ceil_div(product.chunk_count, rows) + ceil_div(extent.rows, rows));
  cudaError_t status = cudaSuccess;
  for (Index first = 0; first < extent.cols && status == cudaSuccess; first += most_strips * strip) {
    const dim3 grid(blocks, strip_count(extent.cols - first, strip));
    status = has_aligned_packets<X>(product.right, extent.cols)
                 ? launch_pass<rows_kernel<Lanes, true, V, X>>(grid, threads, launch, product, epilogue,
                                                               extent, first, chunk_sums)
                 : launch_pass<rows_kernel<Lanes, false, V, X>>(grid, threads, launch, product, epilogue,
                                                                extent, first, chunk_sums);
  }
  if (status != cudaSuccess || product.chunk_count == 0) return status;
  return launch_pass<long_rows_kernel<X>>(
      static_cast<unsigned>(ceil_div(product.chunk_count * extent.cols, threads)), threads, launch, product,
      epilogue, extent.cols, chunk_sums);
}

}  // namespace

cudaError_t launch_spmm_by_rows(const Pass& pass, const LinearTerms& terms, void* chunk_sums,
                                const Launch& launch) {
  const Spmm& product = std::get<Spmm>(pass.product);
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    const LinearEpilogue<X> epilogue{terms, pass.sink};
    const Index packets = ceil_div(pass.extent.cols, Packet<X>::size);
    const auto chosen = packets <= 2   ? launch_rows<2, V, X>
                        : packets <= 4 ? launch_rows<4, V, X>
                                       : launch_rows<8, V, X>;
    return chosen(product, epilogue, pass.extent, static_cast<X*>(chunk_sums), launch);
  });
}

}  // namespace lacuna::detail
