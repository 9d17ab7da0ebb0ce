#pragma once

#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/spmm/packets.cuh"
#include "lacuna/kernels/launch.cuh"

// Sparse times dense for any pattern. A group of lanes takes a row and a strip of at most 128 bytes of B. A
// warp has up to 32 rows, or chunks of long rows, and a group that finishes one takes the next.
namespace lacuna::detail {

/// A group has `Lanes` lanes with `Packets` packets each, and loads `Batch` rows of B at a time.
template <int Lanes, int Packets, int Batch, int Threads, int Resident>
struct RowsShape {
  static constexpr int lanes = Lanes;
  static constexpr int packets = Packets;
  static constexpr int batch = Batch;
  static constexpr int threads = Threads;
  static constexpr int resident = Resident;
  static constexpr int groups = warp_lanes / Lanes;
  static constexpr int warps = Threads / warp_lanes;
};

/// What is left of a unit: a row, or a chunk of one. A count of -1 means that it has no work here.
struct EntryRun {
  Index first;
  int count;
};

template <class Shape, class V>
struct EntryBatch {
  static constexpr int per_lane = Shape::batch / Shape::lanes;
  int columns[per_lane];
  V factors[per_lane];

  __device__ __forceinline__ EntryBatch(const Spmm& product, EntryRun run) {
    const int member = threadIdx.x % Shape::lanes;
    const int count = (run.count - member + Shape::lanes - 1) >> (__ffs(Shape::lanes) - 1);
#pragma unroll
    for (int n = 0; n < per_lane; ++n)
      columns[n] = n < count ? product.csr.columns[run.first + member + n * Shape::lanes] : -1;
    load_values(product.values, run.first + member, Shape::lanes, count, factors);
  }

  /// The whole warp calls it.
  template <bool Aligned, class X>
  __device__ __forceinline__ void add_to(Packet<X> (&sums)[Shape::packets], const Spmm& product, Index col,
                                         Index cols) const {
    constexpr int lanes = Shape::lanes;
    const int leader = threadIdx.x % warp_lanes / lanes * lanes;
    const auto from = [&](auto value, int n) {
      return lanes == 1 ? value : shuffle(value, leader + n % lanes);
    };
    Packet<X> loaded[Shape::batch][Shape::packets];
#pragma unroll
    for (int n = 0; n < Shape::batch; ++n) {
      const int row = from(columns[n / lanes], n);
#pragma unroll
      for (int p = 0; p < Shape::packets; ++p) {
        const Position at{row, col + p * Packet<X>::size};
        loaded[n][p] =
            row >= 0 && at.col < cols ? load_packet<Aligned, X>(product.right, at, cols) : Packet<X>{};
      }
    }
#pragma unroll
    for (int n = 0; n < Shape::batch; ++n) {
      const V factor = conjugate(from(factors[n / lanes], n), product.values.conjugated);
#pragma unroll
      for (int p = 0; p < Shape::packets; ++p) sums[p] = multiply_add(factor, loaded[n][p], sums[p]);
    }
  }
};

__device__ __forceinline__ std::int32_t row_visited(const Spmm& product, Index turn) {
  return product.visited_rows != nullptr ? product.visited_rows[turn] : static_cast<std::int32_t>(turn);
}

__device__ __forceinline__ EntryRun run_of(const Spmm& product, bool is_chunk, Index unit) {
  if (unit >= (is_chunk ? product.chunk_count : product.csr.rows)) return {0, -1};
  const RowChunk chunk = is_chunk ? product.chunks[unit] : RowChunk{row_visited(product, unit), 0, 0};
  const Index first = product.csr.offsets[chunk.row] + Index{chunk.number} * Spmm::chunk_span;
  const Index count = product.csr.offsets[Index{chunk.row} + 1] - first;
  return {first, count <= Spmm::chunk_span ? static_cast<int>(count) : is_chunk ? Spmm::chunk_span : -1};
}

template <class Shape, bool Aligned, class V, class X>
__global__ void LACUNA_LAUNCH_BOUNDS(Shape::threads, Shape::resident)
    rows_kernel(const __grid_constant__ Spmm product, const __grid_constant__ LinearEpilogue<X> epilogue,
                Index cols, Index first_col, int rows_per_warp, X* chunk_sums) {
  constexpr int size = Packet<X>::size;
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const auto chunk_blocks =
      static_cast<unsigned>(ceil_div(product.chunk_count, Shape::groups * Shape::warps));
  const bool takes_chunks = blockIdx.x < chunk_blocks;
  const int units = takes_chunks ? Shape::groups : rows_per_warp;
  const unsigned first_unit = (takes_chunks ? blockIdx.x : blockIdx.x - chunk_blocks) * Shape::warps * units;
  // The warps take turns, so that at any time they work on neighbouring rows, which want the same rows of B.
  const auto unit_of = [&](int number) -> Index {
    return first_unit + (number / Shape::groups * Shape::warps + warp) * Shape::groups +
           number % Shape::groups;
  };
  const Index col =
      first_col +
      (Index{blockIdx.y} * Shape::lanes * Shape::packets + lane % Shape::lanes * Shape::packets) * size;
  begin_pass();

  const EntryRun kept = lane < units ? run_of(product, takes_chunks, unit_of(lane)) : EntryRun{0, -1};
  const auto fetch = [&](int number) {
    const EntryRun run{shuffle(kept.first, number), shuffle(kept.count, number)};
    return number < units ? run : EntryRun{0, -1};
  };
  int number = lane / Shape::lanes;
  int taken = Shape::groups;
  EntryRun run = fetch(number);
  EntryBatch<Shape, V> entries(product, run);
  Packet<X> sums[Shape::packets]{};
  while (__any_sync(whole_warp, number < units)) {
    // The next entries are loaded while B is read.
    const bool ends = run.count <= Shape::batch;
    const unsigned ending = __ballot_sync(whole_warp, ends && lane % Shape::lanes == 0);
    const int next_number =
        ends ? taken + __popc(ending & ((1U << (lane - lane % Shape::lanes)) - 1)) : number;
    taken += __popc(ending);
    EntryRun next{run.first + Shape::batch, run.count - Shape::batch};
    if (ending != 0) {
      const EntryRun fresh = fetch(next_number);
      if (ends) next = fresh;
    }
    const EntryBatch<Shape, V> next_entries(product, next);
    entries.template add_to<Aligned>(sums, product, col, cols);
    if (ends && run.count >= 0) {
      const Index row = takes_chunks ? unit_of(number) : row_visited(product, unit_of(number));
#pragma unroll
      for (int p = 0; p < Shape::packets; ++p) {
        const Position at{row, col + p * size};
        if (takes_chunks) {
          store_packet(Strided{chunk_sums, cols, 1}, at, cols, sums[p]);
        } else if (at.col < cols) {
          finish_packet(epilogue, at, cols, sums[p]);
        }
        sums[p] = {};
      }
    }
    number = next_number;
    run = next;
    entries = next_entries;
  }
}

/// Adds up each long row's chunks, in order.
template <class X>
__global__ void long_rows_kernel(const __grid_constant__ Spmm product,
                                 const __grid_constant__ LinearEpilogue<X> epilogue, Index cols,
                                 const X* chunk_sums) {
  begin_pass();
  const Index index = Index{blockIdx.x} * blockDim.x + threadIdx.x;
  if (index >= product.chunk_count * cols) return;
  const RowChunk chunk = product.chunks[index / cols];
  if (chunk.number != 0) return;
  const Index count = ceil_div(product.csr.length(chunk.row), Spmm::chunk_span);
  X sum{};
#pragma unroll 8
  for (Index k = 0; k < count; ++k) sum = sum + chunk_sums[index + k * cols];
  finish_element(epilogue, {chunk.row, index % cols}, sum);
}

template <class Shape, bool Aligned, class V, class X>
cudaError_t launch_rows(const Spmm& product, const LinearEpilogue<X>& epilogue, Index cols, int rows_per_warp,
                        X* chunk_sums, const Launch& launch) {
  constexpr Index strip = Shape::lanes * Shape::packets * Packet<X>::size;
  rows_per_warp = greater(rows_per_warp, +Shape::groups);
  const auto blocks = static_cast<unsigned>(ceil_div(product.chunk_count, Shape::groups * Shape::warps) +
                                            ceil_div(product.csr.rows, rows_per_warp * Shape::warps));
  cudaError_t status = cudaSuccess;
  for (Index first = 0; first < cols && status == cudaSuccess; first += most_strips * strip) {
    status = launch_pass<rows_kernel<Shape, Aligned, V, X>>(dim3(blocks, strip_count(cols - first, strip)),
                                                            Shape::threads, launch, product, epilogue, cols,
                                                            first, rows_per_warp, chunk_sums);
  }
  if (status != cudaSuccess || product.chunk_count == 0) return status;
  constexpr int threads = 256;
  return launch_pass<long_rows_kernel<X>>(
      static_cast<unsigned>(ceil_div(product.chunk_count * cols, threads)), threads, launch, product,
      epilogue, cols, chunk_sums);
}

}  // namespace lacuna::detail
