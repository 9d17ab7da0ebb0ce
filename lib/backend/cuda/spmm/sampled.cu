// SDDMM. A warp takes 32 consecutive entries, so long rows cost no more, and eight lanes share each dot
// product.
#include <optional>

#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spmm/sampled_tiles.cuh"
#include "device/row_finder.hpp"

namespace lacuna::detail {
namespace {

constexpr int threads = 256;
constexpr int lanes = 8;
constexpr int run_bytes = SampledTiles::most_rows * sizeof(TileRun);

/// A packet's elements in their arithmetic type.
template <class X>
using WidePacket = Packet<Arithmetic<X>, Packet<X>::size>;

template <class X>
__device__ __forceinline__ WidePacket<X> widened_packet(const Packet<X>& packet) {
  WidePacket<X> wide;
#pragma unroll
  for (int n = 0; n < Packet<X>::size; ++n) wide.elements[n] = packet.elements[n];
  return wide;
}

/// A group of lanes loads for `Batch` entries at a time.
template <bool Aligned, int Batch, int Resident, class S>
__global__ void LACUNA_LAUNCH_BOUNDS(threads, Resident)
    sampled_kernel(const __grid_constant__ SampledProduct job) {
  using T = Arithmetic<S>;
  constexpr int size = Packet<S>::size;
  const int lane = threadIdx.x % warp_lanes;
  const int member = lane % lanes;
  Index entry = Index{blockIdx.x} * threads + threadIdx.x;
  const bool exists = entry < job.csr.nnz;
  begin_pass();
  if (entry - lane >= job.csr.nnz) return;
  int row = 0;
  int col = 0;
  if (job.visited_rows == nullptr) {
    if (exists) col = job.csr.columns[entry];
    row = static_cast<int>(RowFinder(job.csr, entry - lane).row_of(entry - lane, lane));
  } else {
    const CsrView visited{job.csr.rows, job.csr.cols, job.csr.nnz, {job.visited_offsets, true}};
    const Index turn = RowFinder(visited, entry - lane).row_of(entry - lane, lane);
    row = job.visited_rows[turn];
    entry += job.csr.offsets[row] - job.visited_offsets[turn];
    if (exists) col = job.csr.columns[entry];
  }
  const auto load = [&](const Strided& array, int line, unsigned k) {
    return Aligned ? *PacketColumn<S>(array, k).address(line)
                   : load_packet<false, S>(array, {line, k}, job.depth);
  };
  T mine{};
  const auto depth = static_cast<unsigned>(job.depth);
  constexpr unsigned span = SampledProduct::depth_span;
  // Each span of the depth takes a turn for each batch. One counter for both saves registers.
#pragma unroll 1
  for (unsigned turn = 0; turn / lanes * span < depth; turn += Batch) {
    const int first = turn % lanes;
    int rows[Batch];
    int cols[Batch];
    T sums[Batch]{};
#pragma unroll
    for (int n = 0; n < Batch; ++n) {
      rows[n] = shuffle(row, lane - member + first + n);
      cols[n] = shuffle(col, lane - member + first + n);
    }
#pragma unroll 1
    for (unsigned k = turn / lanes * span + member * size; k < depth; k += lanes * size) {
      Packet<S> rights[Batch];
#pragma unroll
      for (int n = 0; n < Batch; ++n) rights[n] = load(job.right, cols[n], k);
      WidePacket<S> left;
#pragma unroll
      for (int n = 0; n < Batch; ++n) {
        // Neighbouring entries mostly share their row.
        if (n == 0 || rows[n] != rows[n - 1]) left = widened_packet(load(job.left, rows[n], k));
        const WidePacket<S> right = widened_packet(rights[n]);
#pragma unroll
        for (int m = 0; m < size; ++m) {
          sums[n] = multiply_add(conjugate(left.elements[m], job.left.conjugated),
                                 conjugate(right.elements[m], job.right.conjugated), sums[n]);
        }
      }
      if (k % span >= span - lanes * size) break;
    }
#pragma unroll
    for (int n = 0; n < Batch; ++n) {
      const T total = group_sum(sums[n], lanes);
      if (member == first + n) mine = mine + total;
    }
  }
  if (exists) job.finish(entry, mine);
}

/// In microseconds on an H100, with floats:
///   batch / resident thread blocks   2 / 8   4 / 5   8 / 4
///   R-MAT, depth 32                  1072    1217    1431
///   random, depth 256                592     570     574
template <class T>
auto launcher_for(const SampledProduct& job) {
  if (!has_aligned_packets(job.left, job.depth, job.factor_type) ||
      !has_aligned_packets(job.right, job.depth, job.factor_type))
    return launch_pass<sampled_kernel<false, 4, 3, T>, SampledProduct>;
  if constexpr (sizeof(T) == 2) {
    return launch_pass<sampled_kernel<true, 4, 5, T>, SampledProduct>;
  } else if constexpr (sizeof(T) == 4) {
    return job.depth <= lanes * Packet<T>::size ? launch_pass<sampled_kernel<true, 2, 8, T>, SampledProduct>
                                                : launch_pass<sampled_kernel<true, 4, 5, T>, SampledProduct>;
  } else {
    return launch_pass<sampled_kernel<true, 4, 3, T>, SampledProduct>;
  }
}

/// Nothing unless a row has a few entries in a tile on average, and there are tiles for a few waves. The
/// result holds partial sums, so it can't be the mask's own values.
std::optional<SampledTiles> tiles_for(const SampledProduct& job, const Launch& launch, int shared_bytes) {
  constexpr Index slice_bytes = SampledTiles::slice_packets * packet_bytes;
  constexpr Index least_row_bytes = 512;
  constexpr int room_for_cache = 24 * 1024;
  const Index row_bytes = job.depth * size_of(job.dtype);
  if (row_bytes < least_row_bytes || row_bytes % slice_bytes != 0 || job.csr.offsets.wide ||
      job.visited_rows != nullptr || is_half(job.factor_type) || job.out == job.values.data ||
      !has_aligned_packets(job.left, job.depth, job.dtype) ||
      !has_aligned_packets(job.right, job.depth, job.dtype))
    return std::nullopt;
  const Index width =
      lesser<Index>(SampledTiles::most_columns, (shared_bytes - room_for_cache - run_bytes) / slice_bytes);
  const Index count = ceil_div(job.csr.cols, width);
  const Index least_parts = ceil_div(2 * launch.multiprocessors, count);
  if (job.csr.nnz < 2 * job.csr.rows * count || ceil_div(job.csr.rows, SampledTiles::threads) < least_parts)
    return std::nullopt;
  // The fewest are best: for sddmm/random on an H100, 11 take 444 us, 16 take 469, and 33 take 566.
  const Index parts = greater(ceil_div(job.csr.rows, SampledTiles::most_rows), least_parts);
  return SampledTiles{static_cast<int>(width), static_cast<int>(parts)};
}

template <class T>
cudaError_t launch_tiles(const SampledProduct& job, SampledTiles tiles, const Launch& launch) {
  const auto kernel = sampled_tiles_kernel<T>;
  const int shared_bytes = run_bytes + tiles.width * SampledTiles::slice_packets * packet_bytes;
  const cudaError_t status =
      cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes);
  return status != cudaSuccess
             ? status
             : launch_kernel(kernel, static_cast<unsigned>(ceil_div(job.csr.cols, tiles.width) * tiles.parts),
                             SampledTiles::threads, shared_bytes, launch.stream, job, tiles);
}

}  // namespace

cudaError_t launch_sampled_product(const SampledProduct& job, const Launch& launch) {
  int ordinal = 0;
  int shared_bytes = 0;
  cudaError_t status = cudaGetDevice(&ordinal);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&shared_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, ordinal);
  if (status != cudaSuccess) return status;
  if (const auto tiles = tiles_for(job, launch, shared_bytes))
    return dispatch(job.dtype, [&]<class T>(T) { return launch_tiles<T>(job, *tiles, launch); });
  const auto blocks = static_cast<unsigned>(ceil_div(job.csr.nnz, threads));
  return dispatch<stored_types>(
      job.factor_type, [&]<class T>(T) { return launcher_for<T>(job)(blocks, threads, launch, job); });
}

}  // namespace lacuna::detail
