#pragma once

#include "lacuna/kernels/combine.cuh"

// The traversal of a dense result: each thread takes a few elements.
namespace lacuna::detail {

inline constexpr int dense_threads = 256;

template <class T>
struct NoProduct {
  static constexpr int batch = sizeof(T) > 8 ? 2 : 4;
  LACUNA_INLINE T operator()(Position /*at*/) const { return T{}; }
};

/// Assigns elements to threads. With mixed layouts a thread block takes a tile, and a warp patches of 8 x 4,
/// so that both row-major and column-major arrays are read in whole sectors.
template <int Batch>
struct Dealer {
  static constexpr int tile_inner = 32;
  static constexpr int tile_outer = dense_threads * Batch / tile_inner;
  Extent extent;

  LACUNA_INLINE Index inner_size() const { return extent.by_columns ? extent.rows : extent.cols; }
  LACUNA_INLINE Index outer_size() const { return extent.by_columns ? extent.cols : extent.rows; }
  LACUNA_INLINE Index units() const {
    return extent.mixed_layouts ? ceil_div(inner_size(), tile_inner) * ceil_div(outer_size(), tile_outer)
                                : ceil_div(extent.size(), dense_threads * Batch);
  }

  /// Returns how many of the positions exist. The rest repeat the first.
  __device__ __forceinline__ int deal(Index unit, Position (&at)[Batch]) const {
    const int thread = threadIdx.x;
    int count = 0;
    if (!extent.mixed_layouts) {
      const Index first = unit * (dense_threads * Batch) + thread;
#pragma unroll
      for (int n = 0; n < Batch; ++n) {
        count += first + n * dense_threads < extent.size() ? 1 : 0;
        at[n] = extent.at(n < count ? first + n * dense_threads : first);
      }
      return count;
    }
    const Position tile = Extent{0, ceil_div(inner_size(), tile_inner)}.at(unit);
    const Index inner = tile.col * tile_inner + thread % 8 + thread / 32 % 4 * 8;
    const Index first = tile.row * tile_outer + thread / 8 % 4 + thread / 128 * 4 * Batch;
#pragma unroll
    for (int n = 0; n < Batch; ++n) {
      count += inner < inner_size() && first + 4 * n < outer_size() ? 1 : 0;
      const Index outer = n < count ? first + 4 * n : first;
      at[n] = extent.by_columns ? Position{inner, outer} : Position{outer, inner};
    }
    return count;
  }
};

template <bool Reduces, class Source, class Epilogue>
__global__ void __launch_bounds__(dense_threads)
    dense_kernel(Extent extent, const __grid_constant__ Source source,
                 const __grid_constant__ Epilogue epilogue, Scratch scratch) {
  constexpr int batch = Source::batch;
  const Dealer<batch> dealer{extent};
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  if (scratch.guard.skips()) return;
  for (Index unit = blockIdx.x; unit < dealer.units(); unit += gridDim.x) {
    Position at[batch];
    const int count = dealer.deal(unit, at);
    if (count == 0) continue;
    typename Epilogue::Product products[batch];
    typename Epilogue::Value values[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) products[n] = source(at[n]);
    epilogue.evaluate(at, products, values);
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (n < count) epilogue.sink.template put<Reduces>(at[n], values[n], partial);
    }
    if constexpr (!Reduces) break;  // The grid covers all units.
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, 0);
}

template <bool Reduces, class Source, class Epilogue>
cudaError_t launch_dense(const Extent& extent, const Source& source, const Epilogue& epilogue,
                         const Launch& launch) {
  const unsigned blocks = grid_size<dense_kernel<Reduces, Source, Epilogue>>(
      Dealer<Source::batch>{extent}.units(), dense_threads, epilogue.sink, launch);
  return launch_pass<dense_kernel<Reduces, Source, Epilogue>>(blocks, dense_threads, launch, extent, source,
                                                              epilogue, launch.scratch);
}

}  // namespace lacuna::detail
