#pragma once

#include "lacuna/kernels/csr_spmv.cuh"
#include "lacuna/kernels/sliced_spmv.cuh"

namespace lacuna::detail {

/// One kernel for a product with matrix values of type V, in whichever format `product` holds.
template <bool Reduces, class V, class Epilogue>
cudaError_t launch_spmv(const Spmv& product, const Epilogue& epilogue, const Launch& launch) {
  if (product.sliced.slices == nullptr) {
    constexpr int threads = CsrTuning<typename Epilogue::Product>::threads;
    return launch_pass<csr_kernel<Reduces, V, Epilogue>>(
        grid_size<csr_kernel<Reduces, V, Epilogue>>(product.tiling.count, threads, epilogue.sink, launch),
        threads, launch, product, epilogue, launch.scratch);
  }
  if (product.sliced.hot_count > 0) {
    using X = typename Epilogue::Product;
    const auto kernel = hot_sliced_kernel<Reduces, V, Epilogue>;
    const int bytes = (product.sliced.hot_count + 1) * sizeof(X);

    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    return status != cudaSuccess ? status
                                 : launch_kernel(kernel, launch.multiprocessors, HotTuning<X>::threads, bytes,
                                                 launch.stream, product, epilogue, launch.scratch);
  }
  constexpr int threads = SlicedTuning<typename Epilogue::Product>::threads;
  const Index units = ceil_div(product.sliced.slice_count + product.sliced.chunk_count, threads / warp_lanes);
  return launch_pass<sliced_kernel<Reduces, V, Epilogue>>(
      grid_size<sliced_kernel<Reduces, V, Epilogue>>(units, threads, epilogue.sink, launch), threads, launch,
      product, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
