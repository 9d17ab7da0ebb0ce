#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/sliced_rows.hpp"

// The sliced and block formats. A warp takes one slice, with a row in each lane, or one chunk of a long row.
namespace lacuna::detail {

template <class X>
struct SlicedTuning {
  static constexpr int threads = 128;
  static constexpr int batch = sizeof(X) > 8 ? 4 : sizeof(X) > 4 ? 5 : 9;
  static constexpr int blocks_per_multiprocessor = sizeof(X) > 8 ? 8 : 12;
};

template <bool Reduces, class V, class Epilogue>
__device__ __forceinline__ void finish_chunk_of_row(const Spmv& product, const Epilogue& epilogue,
                                                    const Scratch& scratch, Index piece) {
  using X = typename Epilogue::Product;
  const int lane = threadIdx.x % warp_lanes;
  const RowChunk chunk = product.sliced.chunks[piece];
  const Index row_first = product.csr.offsets[chunk.row];
  const Index row_end = product.csr.offsets[chunk.row + 1];
  const Index first = row_first + Index{chunk.number} * RowChunk::span;
  const int count = static_cast<int>(lesser<Index>(row_end - first, RowChunk::span));
  X sum{};
#pragma unroll 4
  for (int i = lane; i < count; i += warp_lanes) {
    sum = multiply_add(product.values.load<V>(first + i),
                       static_cast<const X*>(product.x)[load_once(product.csr.columns + first + i)], sum);
  }
  if (Reduces && lane == 0) scratch.partials[gridDim.x + piece] = epilogue.sink.reduction.identity();
  const Index first_piece = piece - chunk.number;
  const SplitRow split{chunk.row, first_piece, first_piece + (row_end - row_first - 1) / RowChunk::span};
  finish_split_row<Reduces>(epilogue, scratch, split, piece, group_sum(sum));
}

template <bool Reduces, class V, class Epilogue, class Tuning = SlicedTuning<typename Epilogue::Product>>
__global__ void __launch_bounds__(Tuning::threads, Reduces ? Tuning::blocks_per_multiprocessor * 3 / 4
                                                           : Tuning::blocks_per_multiprocessor)
    sliced_kernel(const __grid_constant__ Spmv product, const __grid_constant__ Epilogue epilogue,
                  Scratch scratch) {
  using X = typename Epilogue::Product;
  constexpr int warps = Tuning::threads / warp_lanes;
  const SlicedView& sliced = product.sliced;
  const int lane = threadIdx.x % warp_lanes;
  Partial partial = epilogue.sink.reduction.identity();

  // Chunks go first, because they take longest.
  int unit = static_cast<int>(blockIdx.x * warps + threadIdx.x / warp_lanes);
  const int step = static_cast<int>(gridDim.x * warps);
  for (; unit < sliced.chunk_count; unit += step)
    finish_chunk_of_row<Reduces, V>(product, epilogue, scratch, unit);
  for (unit -= static_cast<int>(sliced.chunk_count); unit < sliced.slice_count; unit += step) {
    const Slice slice = sliced.slices[unit];
    const LaneRow mine = row_of_lane(sliced, slice, unit, lane);
    if (mine.row >= 0)
      finish<Reduces>(epilogue, {mine.row, 0},
                      sum_sliced_row<Tuning::batch, V, X>(product, slice, lane, mine), partial);
    if constexpr (!Reduces) break;  // The grid covers all units.
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, sliced.chunk_count);
}

}  // namespace lacuna::detail
