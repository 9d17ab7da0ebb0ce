#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/slice_products.hpp"

// The formats with slices. A warp takes one slice, with a row in each lane, or one chunk of a long row.
namespace lacuna::detail {

/// On an H100, occupancy counts for more than long batches. In microseconds on a 5-point and a 27-point
/// stencil:
///   batch / thread blocks   4 / 16       5 / 12       9 / 8
///   float                   49, 55       48, 54       59, 57
///   double                  82, 111      81, 108      91, 107
template <class View, class X>
struct SlicedTuning {
  static constexpr int threads = 128;
  static constexpr int batch = sizeof(X) == 8 ? 5 : 4;
  static constexpr int blocks_per_multiprocessor = sizeof(X) == 4 ? 16 : sizeof(X) == 8 ? 12 : 8;
};

template <class X>
struct SlicedTuning<MirroredMatrix, X> {
  static constexpr int threads = 128;
  static constexpr int batch = sizeof(X) == 8 ? 5 : 4;
  static constexpr int blocks_per_multiprocessor = sizeof(X) == 4 ? 16 : sizeof(X) == 8 ? 12 : 8;
};

/// With hot columns, one thread block fills a multiprocessor, so that it can have all the shared memory.
template <class X>
struct HotTuning {
  static constexpr int threads = 1024;
  static constexpr int batch = sizeof(X) > 8 ? 4 : 8;
};

template <class X>
struct GatherHot {
  const X* x;
  const X* hot;  // The first is 0, for padding.
  __device__ __forceinline__ X operator()(int column) const { return column >= 0 ? x[column] : hot[~column]; }
};

template <bool Reduces, int Batch, class V, class View, class Epilogue, class GatherX>
__device__ __forceinline__ void finish_chunk_of_row(const SpmvOf<View>& product, const Epilogue& epilogue,
                                                    const Scratch& scratch, int piece, GatherX gather,
                                                    Partial& partial) {
  const int lane = threadIdx.x % warp_lanes;
  const RowChunk chunk = product.sliced.chunks[piece];
  const Index length = product.csr.length(chunk.row);
  const auto sum = group_sum(sum_chunk_lane<Batch, V>(product, chunk, length, lane, gather));
  if (Reduces && lane == 0) scratch.partials[gridDim.x + piece] = epilogue.sink.reduction.identity();
  if (length > RowChunk::span) {
    const Index first = piece - chunk.number;
    finish_split_row<Reduces>(epilogue, scratch, {chunk.row, first, first + (length - 1) / RowChunk::span},
                              piece, sum);
  } else if (lane == 0) {
    finish<Reduces>(epilogue, {chunk.row, 0}, sum, partial);
  }
}

template <bool Reduces, int Batch, class V, class View, class Epilogue, class GatherX>
__device__ __forceinline__ void finish_slice(const SpmvOf<View>& product, const Epilogue& epilogue,
                                             int number, GatherX gather, Partial& partial) {
  const int lane = threadIdx.x % warp_lanes;
  const Slice slice = product.sliced.slices[number];
  const LaneRow mine = row_of_lane(product.sliced, slice, number, lane);
  if (mine.row < 0) return;
  announce(epilogue, mine.row);
  finish<Reduces>(epilogue, {mine.row, 0}, sum_slice_lane<Batch, V>(product, slice, lane, mine, gather),
                  partial);
}

template <bool Reduces, class V, class View, class Epilogue,
          class Tuning = SlicedTuning<View, typename Epilogue::Product>>
__global__ void LACUNA_LAUNCH_BOUNDS(Tuning::threads, Reduces ? Tuning::blocks_per_multiprocessor * 3 / 4
                                                              : Tuning::blocks_per_multiprocessor)
    sliced_kernel(const __grid_constant__ SpmvOf<View> product, const __grid_constant__ Epilogue epilogue,
                  const __grid_constant__ Scratch scratch) {
  using X = typename Epilogue::Product;
  constexpr int warps = Tuning::threads / warp_lanes;
  const SlicedView& sliced = product.sliced;
  const Gather<X> gather{static_cast<const X*>(product.x)};
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  if (scratch.guard.skips()) return;
  // Chunks go first, because they take longest.
  for (int unit = blockIdx.x * warps + threadIdx.x / warp_lanes;
       unit < sliced.chunk_count + sliced.slice_count; unit += gridDim.x * warps) {
    if (unit < sliced.chunk_count) {
      finish_chunk_of_row<Reduces, Tuning::batch, V>(product, epilogue, scratch, unit, gather, partial);
    } else {
      finish_slice<Reduces, Tuning::batch, V>(product, epilogue, unit - static_cast<int>(sliced.chunk_count),
                                              gather, partial);
    }
    if constexpr (!Reduces) break;  // The grid covers all units.
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, sliced.chunk_count);
}

/// The same with the hot part of x in shared memory. A thread block loads it once, and takes many units.
template <bool Reduces, class V, class View, class Epilogue,
          class Tuning = HotTuning<typename Epilogue::Product>>
__global__ void __launch_bounds__(Tuning::threads, 1)
    hot_sliced_kernel(const __grid_constant__ SpmvOf<View> product, const __grid_constant__ Epilogue epilogue,
                      const __grid_constant__ Scratch scratch) {
  using X = typename Epilogue::Product;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const SlicedView& sliced = product.sliced;
  const X* x = static_cast<const X*>(product.x);
  X* hot = reinterpret_cast<X*>(shared_bytes);
  if (scratch.guard.skips()) return;
#pragma unroll 7
  for (int i = threadIdx.x; i < sliced.hot_count; i += Tuning::threads) hot[i + 1] = x[sliced.hot_columns[i]];
  if (threadIdx.x == 0) hot[0] = X{};
  __syncthreads();

  const GatherHot<X> gather{x, hot};
  Partial partial = epilogue.sink.reduction.identity();
  const int warps = gridDim.x * (Tuning::threads / warp_lanes);
  const int units = static_cast<int>(sliced.chunk_count + sliced.slice_count);
  // Neighbouring units go to different multiprocessors, and each round shifts them, so that no warp keeps
  // getting the heavy first slice of a window.
  constexpr int shift = 37;
  int position = threadIdx.x / warp_lanes * gridDim.x + blockIdx.x;
  for (int first = 0; first < units; first += warps, position = (position + shift) % warps) {
    const int unit = first + position;
    if (unit < sliced.chunk_count) {
      finish_chunk_of_row<Reduces, Tuning::batch, V>(product, epilogue, scratch, unit, gather, partial);
    } else if (unit < units) {
      finish_slice<Reduces, Tuning::batch, V>(product, epilogue, unit - static_cast<int>(sliced.chunk_count),
                                              gather, partial);
    }
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, sliced.chunk_count);
}

template <bool Reduces, class V, std::derived_from<SlicedMatrix> View, class Epilogue>
cudaError_t launch_traversal(const SpmvOf<View>& product, const Epilogue& epilogue, const Launch& launch) {
  using X = typename Epilogue::Product;
  if constexpr (!std::same_as<View, MirroredMatrix>) {  // That format has no hot columns.
    if (product.sliced.hot_count > 0) {
      const auto kernel = hot_sliced_kernel<Reduces, V, View, Epilogue>;
      const int bytes = (product.sliced.hot_count + 1) * sizeof(X);
      const cudaError_t status =
          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
      return status != cudaSuccess ? status
                                   : launch_kernel(kernel, launch.multiprocessors, HotTuning<X>::threads,
                                                   bytes, launch.stream, product, epilogue, launch.scratch);
    }
  }
  constexpr int threads = SlicedTuning<View, X>::threads;
  const Index units = ceil_div(product.sliced.slice_count + product.sliced.chunk_count, threads / warp_lanes);
  return launch_pass<sliced_kernel<Reduces, V, View, Epilogue>>(
      grid_size<sliced_kernel<Reduces, V, View, Epilogue>>(units, threads, epilogue.sink, launch), threads,
      launch, product, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
