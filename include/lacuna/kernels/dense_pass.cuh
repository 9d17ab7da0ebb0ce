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

template <bool Reduces, class Source, class Epilogue>
__global__ void __launch_bounds__(dense_threads)
    dense_kernel(Extent extent, const __grid_constant__ Source source,
                 const __grid_constant__ Epilogue epilogue, Scratch scratch) {
  constexpr int batch = Source::batch;
  constexpr Index span = Index{dense_threads} * batch;
  const Index size = extent.size();
  Partial partial = epilogue.sink.reduction.identity();
  for (Index first = blockIdx.x * span + threadIdx.x; first < size; first += gridDim.x * span) {
    Position at[batch];
    typename Epilogue::Product products[batch];
    typename Epilogue::Value values[batch];
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const Index index = first + n * dense_threads;
      at[n] = extent.at(index < size ? index : first);
      products[n] = source(at[n]);
    }
    epilogue.evaluate(at, products, values);
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (first + n * dense_threads < size) epilogue.sink.template put<Reduces>(at[n], values[n], partial);
    }
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, 0);
}

template <bool Reduces, class Source, class Epilogue>
cudaError_t launch_dense(const Extent& extent, const Source& source, const Epilogue& epilogue,
                         const Launch& launch) {
  const Index units = ceil_div(extent.size(), Index{dense_threads} * Source::batch);
  return launch_kernel(dense_kernel<Reduces, Source, Epilogue>,
                       grid_size(units, dense_threads, epilogue.sink, launch), dense_threads, 0,
                       launch.stream, extent, source, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
