#pragma once

#include <cuda_pipeline_primitives.h>

#include "backend/cuda/blocks/pivots.cuh"
#include "backend/cuda/spmm/packets.cuh"

// SDDMM for a pattern that is dense enough to have several entries of a row in one tile of columns. The
// tile's rows of the right operand stay in shared memory, and one load of a row of the left serves all those
// entries. The depth is taken in slices, so that a tile can be wide.
namespace lacuna::detail {

/// On an H100, the benchmark's random pattern at depth 256 takes 444 us, and 571 without tiles. With one row
/// to a thread, 768 threads cost 8% more, 820 columns 9%, 4 packets 29%, and no slices 40%.
struct SampledTiles {
  static constexpr int most_columns = 683;
  static constexpr int threads = 1024;
  static constexpr int thread_rows = 3;  // They share the loading of a tile.
  static constexpr int most_rows = threads * thread_rows;
  static constexpr int lanes = 8;
  static constexpr int lane_packets = 2;
  static constexpr int slice_packets = lanes * lane_packets;

  int width;  // Columns in a tile.
  int parts;  // Thread blocks for each tile. They take rows in turn, so a band is shared evenly.
};

/// Each of 8 lanes has a partial value of each of 8 sums. Lane k gets the total of sum k.
template <class T>
__device__ __forceinline__ T exchange_sums(T (&sums)[SampledTiles::lanes]) {
  const int lane = threadIdx.x % warp_lanes;
#pragma unroll
  for (int half = SampledTiles::lanes / 2; half > 0; half /= 2) {
    const bool is_upper = (lane & half) != 0;
#pragma unroll
    for (int n = 0; n < half; ++n)
      sums[n] =
          (is_upper ? sums[n + half] : sums[n]) + shuffle(is_upper ? sums[n] : sums[n + half], lane ^ half);
  }
  return sums[0];
}

/// What a group of lanes loads for one slice of a row, and for up to 8 of its `count` entries in the tile.
template <class T>
struct SampledRow {
  Packet<T> left[SampledTiles::lane_packets];
  int entry;
  int count;
  int col;
  T before;

  __device__ __forceinline__ static int member() { return threadIdx.x % SampledTiles::lanes; }

  __device__ __forceinline__ SampledRow(const SampledProduct& job, int first_packet, int row, int first,
                                        int entries)
      : entry(first + member()), count(entries) {
    const Packet<T>* source = PacketColumn<T>(job.left, 0).address(row) + first_packet + member();
#pragma unroll
    for (int p = 0; p < SampledTiles::lane_packets; ++p)
      left[p] = count > 0 ? source[p * SampledTiles::lanes] : Packet<T>{};
    load_entry(job, first_packet);
  }

  __device__ __forceinline__ void load_entry(const SampledProduct& job, int first_packet) {
    col = member() < count ? job.csr.columns[entry] : -1;
    before = member() < count && first_packet > 0 ? static_cast<const T*>(job.out)[entry] : T{};
  }

  /// The whole warp calls it.
  __device__ __forceinline__ void add_slice(const SampledProduct& job, const Packet<T>* tile, int first_col,
                                            int first_packet) {
    constexpr int lanes = SampledTiles::lanes;
    const bool is_last = (first_packet + SampledTiles::slice_packets) * Packet<T>::size == job.depth;
#pragma unroll 1
    for (int most = warp_max(static_cast<unsigned>(count)); most > 0; most -= lanes) {
      const T factor = member() < count && is_last ? job.values.load<T>(entry) : T{};
      const int position = greater(col - first_col, 0) * SampledTiles::slice_packets;
      T sums[lanes] = {};
#pragma unroll
      for (int n = 0; n < lanes; ++n) {
        if (n >= most) break;
        const Packet<T>* right = tile + __shfl_sync(whole_warp, position, n, lanes) + member();
#pragma unroll
        for (int p = 0; p < SampledTiles::lane_packets; ++p) {
          const Packet<T> other = right[p * lanes];
#pragma unroll
          for (int m = 0; m < Packet<T>::size; ++m) {
            sums[n] = multiply_add(conjugate(left[p].elements[m], job.left.conjugated),
                                   conjugate(other.elements[m], job.right.conjugated), sums[n]);
          }
        }
      }
      const T sum = before + exchange_sums(sums);
      if (member() < count) static_cast<T*>(job.out)[entry] = is_last ? factor * sum : sum;
      entry += lanes;
      count -= lanes;
      if (most > lanes) load_entry(job, first_packet);
    }
  }
};

/// A row's entries in a tile.
struct alignas(8) TileRun {
  int first = 0;
  std::uint16_t count = 0;
  std::uint16_t turn = 0;  // Which of the thread block's rows it is.
};

/// Lists the runs that aren't empty, the longest first, so that those in a warp end together. It returns how
/// many there are. The whole thread block calls it.
__device__ __forceinline__ int list_runs(const CsrView& csr, const SampledTiles& tiles, int first_col,
                                         int width, TileRun* runs) {
  constexpr int each = SampledTiles::thread_rows;
  constexpr int classes = SampledTiles::lanes + 1;
  __shared__ int sizes[classes + 1];
  if (threadIdx.x <= classes) sizes[threadIdx.x] = 0;
  __syncthreads();
  int firsts[each];
  int lefts[each];
  int ends[each];
#pragma unroll
  for (int n = 0; n < each; ++n) {
    const Index row = Index{n * SampledTiles::threads + threadIdx.x} * tiles.parts + blockIdx.x % tiles.parts;
    firsts[n] = row < csr.rows ? static_cast<int>(csr.offsets[row]) : 0;
    ends[n] = row < csr.rows ? static_cast<int>(csr.offsets[row + 1]) : 0;
    lefts[n] = ends[n] - firsts[n];
  }
  // The bisections go in step, so that their loads overlap.
  for (bool goes_on = true; goes_on;) {
    goes_on = false;
#pragma unroll
    for (int n = 0; n < each; ++n) {
      const int half = lefts[n] / 2;
      const bool is_before = lefts[n] > 0 && csr.columns[firsts[n] + half] < first_col;
      firsts[n] += is_before ? half + 1 : 0;
      lefts[n] = is_before ? lefts[n] - half - 1 : half;
      goes_on |= lefts[n] > 0;
    }
  }
  int counts[each]{};
  int ranks[each];
#pragma unroll
  for (int n = 0; n < each; ++n) {
    while (firsts[n] + counts[n] < ends[n] && csr.columns[firsts[n] + counts[n]] - first_col < width)
      ++counts[n];
    ranks[n] = atomicAdd(sizes + lesser(counts[n], +classes), 1);
  }
  __syncthreads();
  const auto longer_than = [&](int count) {
    int total = 0;
    for (int size = count + 1; size <= classes; ++size) total += sizes[size];
    return total;
  };
#pragma unroll
  for (int n = 0; n < each; ++n) {
    runs[longer_than(counts[n]) + ranks[n]] = {
        firsts[n], static_cast<std::uint16_t>(counts[n]),
        static_cast<std::uint16_t>(n * SampledTiles::threads + threadIdx.x)};
  }
  return longer_than(0);
}

template <class T>
__global__ void __launch_bounds__(SampledTiles::threads, 1)
    sampled_tiles_kernel(const __grid_constant__ SampledProduct job, SampledTiles tiles) {
  constexpr int lanes = SampledTiles::lanes;
  constexpr int groups = SampledTiles::threads / lanes;
  constexpr int slice = SampledTiles::slice_packets;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  auto* runs = reinterpret_cast<TileRun*>(shared_bytes);
  auto* tile = reinterpret_cast<Packet<T>*>(runs + SampledTiles::most_rows);
  const int first_col = blockIdx.x / tiles.parts * tiles.width;
  const int width = static_cast<int>(lesser<Index>(tiles.width, job.csr.cols - first_col));
  const int run_count = list_runs(job.csr, tiles, first_col, width, runs);
  if (run_count == 0) return;
  for (int first_packet = 0; first_packet * Packet<T>::size < job.depth; first_packet += slice) {
    __syncthreads();
    for (int k = threadIdx.x; k < width * slice; k += SampledTiles::threads) {
      __pipeline_memcpy_async(
          tile + k, PacketColumn<T>(job.right, 0).address(first_col + k / slice) + first_packet + k % slice,
          packet_bytes);
    }
    __pipeline_commit();
    const auto row_of = [&](int start) {
      const int number = start + threadIdx.x / lanes;
      const TileRun run = number < run_count ? runs[number] : TileRun{};
      return SampledRow<T>(job, first_packet, run.turn * tiles.parts + blockIdx.x % tiles.parts, run.first,
                           run.count);
    };
    SampledRow<T> next = row_of(0);
    __pipeline_wait_prior(0);
    __syncthreads();
#pragma unroll 1
    for (int start = 0; start < run_count; start += groups) {
      SampledRow<T> now = next;
      next = row_of(start + groups);
      now.add_slice(job, tile, first_col, first_packet);
    }
  }
}

}  // namespace lacuna::detail
