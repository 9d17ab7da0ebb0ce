#pragma once

#include <cuda_pipeline_primitives.h>

#include "backend/cuda/spmm/packets.cuh"

// SDDMM for a pattern that is dense enough to have several entries of a row in one tile of columns. The
// tile's rows of the right operand stay in shared memory, and one load of a row of the left serves all those
// entries.
namespace lacuna::detail {

struct SampledTiles {
  static constexpr int threads = 1024;
  static constexpr int lanes = 8;
  static constexpr int most_packets = 8;  // For each lane.
  static constexpr int rows_per_block = 2 * threads;

  int width;  // Columns in a tile.
  int parts;  // Thread blocks for each tile. They take rows in turn, so a band is shared evenly.
};

/// A group of lanes takes one row's `count` entries in the tile. The whole warp calls it.
template <class T>
__device__ __forceinline__ void sample_row(const SampledProduct& job, const Packet<T>* tile, int first_col,
                                           int row, Index first, int count) {
  constexpr int lanes = SampledTiles::lanes;
  const int lane = threadIdx.x % warp_lanes;
  const int member = lane % lanes;
  const int packets = static_cast<int>(job.depth) / Packet<T>::size;
  const Packet<T>* source = PacketColumn<T>(job.left, 0).address(row) + member;
  Packet<T> left[SampledTiles::most_packets];
#pragma unroll
  for (int p = 0; p < SampledTiles::most_packets; ++p)
    left[p] = count > 0 && p * lanes + member < packets ? source[p * lanes] : Packet<T>{};
  for (; __any_sync(whole_warp, count > 0); first += lanes, count -= lanes) {
    const int own_col = member < count ? job.csr.columns[first + member] - first_col : 0;
    const T factor = member < count ? job.values.load<T>(first + member) : T{};
    T mine{};
#pragma unroll 1
    for (int n = 0; n < lanes && __any_sync(whole_warp, n < count); ++n) {
      const Packet<T>* right = tile + shuffle(own_col, lane - member + n) * packets + member;
      T sum{};
#pragma unroll
      for (int p = 0; p < SampledTiles::most_packets; ++p) {
        if (n >= count || p * lanes + member >= packets) continue;
        const Packet<T> other = right[p * lanes];
#pragma unroll
        for (int m = 0; m < Packet<T>::size; ++m) {
          sum = multiply_add(conjugate(left[p].elements[m], job.left.conjugated),
                             conjugate(other.elements[m], job.right.conjugated), sum);
        }
      }
      sum = group_sum(sum, lanes);
      if (member == n) mine = sum;
    }
    if (member < count) static_cast<T*>(job.out)[first + member] = factor * mine;
  }
}

template <class T>
__global__ void __launch_bounds__(SampledTiles::threads, 1)
    sampled_tiles_kernel(const __grid_constant__ SampledProduct job, SampledTiles tiles) {
  constexpr int lanes = SampledTiles::lanes;
  constexpr int warps = SampledTiles::threads / warp_lanes;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  auto* tile = reinterpret_cast<Packet<T>*>(shared_bytes);
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const int packets = static_cast<int>(job.depth) / Packet<T>::size;
  const int first_col = blockIdx.x / tiles.parts * tiles.width;
  const int width = static_cast<int>(lesser<Index>(tiles.width, job.csr.cols - first_col));
  for (int col = warp; col < width; col += warps) {
    for (int p = lane; p < packets; p += warp_lanes)
      __pipeline_memcpy_async(tile + col * packets + p,
                              PacketColumn<T>(job.right, 0).address(first_col + col) + p, packet_bytes);
  }
  __pipeline_commit();

  for (int done = 0; done < SampledTiles::rows_per_block; done += SampledTiles::threads) {
    const Index row = Index{done + lane * warps + warp} * tiles.parts + blockIdx.x % tiles.parts;
    Index first = 0;
    int count = 0;
    if (row < job.csr.rows) {
      first = job.csr.lower_bound(row, first_col);
      const Index left = job.csr.offsets[row + 1] - first;
      while (count < left && job.csr.columns[first + count] - first_col < width) ++count;
    }
    if (done == 0) {
      __pipeline_wait_prior(0);
      __syncthreads();
    }
    for (unsigned waiting = __ballot_sync(whole_warp, count > 0); waiting != 0;) {
      int owner = -1;
#pragma unroll
      for (int group = 0; group < warp_lanes / lanes; ++group, waiting &= waiting - 1)
        owner = group == lane / lanes ? __ffs(waiting) - 1 : owner;
      const int owners_count = shuffle(count, owner);
      sample_row(job, tile, first_col, shuffle(static_cast<int>(row), owner), shuffle(first, owner),
                 owner >= 0 ? owners_count : 0);
    }
  }
}

}  // namespace lacuna::detail
