#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/csr_rows.hpp"

// CSR with a few lanes to a row. A small product takes as long as its chain of dependent loads, and this has
// the shortest: offsets, then entries, then x.
namespace lacuna::detail {

inline constexpr int short_row_threads = 128;

template <bool Reduces, class V, class Epilogue>
__global__ void __launch_bounds__(short_row_threads)
    short_row_kernel(const __grid_constant__ ShortRowSpmv product, const __grid_constant__ Epilogue epilogue,
                     Scratch scratch) {
  using X = typename Epilogue::Product;
  const int lanes = product.lanes;
  const int member = threadIdx.x & (lanes - 1);
  const int rows = static_cast<int>(product.csr.rows);
  const int shift = __ffs(lanes) - 1;
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  if (scratch.guard.skips()) return;
  for (int row = (blockIdx.x * short_row_threads + threadIdx.x) >> shift; __any_sync(whole_warp, row < rows);
       row += gridDim.x * short_row_threads >> shift) {
    const int end = row < rows ? static_cast<int>(product.csr.offsets[row + 1]) : 0;
    X sum{};
#pragma unroll 1
    for (int first = row < rows ? static_cast<int>(product.csr.offsets[row]) + member : 0; first < end;
         first += ShortRows::batch * lanes) {
      int columns[ShortRows::batch];
      V factors[ShortRows::batch];
#pragma unroll
      for (int n = 0; n < ShortRows::batch; ++n) {
        const int entry = first + n * lanes;
        columns[n] = entry < end ? product.csr.columns[entry] : -1;
        factors[n] = entry < end ? *product.values.address<V>(entry) : V{};
      }
      X gathered[ShortRows::batch];
#pragma unroll
      for (int n = 0; n < ShortRows::batch; ++n)
        gathered[n] = columns[n] >= 0 ? static_cast<const X*>(product.x)[columns[n]] : X{};
#pragma unroll
      for (int n = 0; n < ShortRows::batch; ++n)
        sum = multiply_add(conjugate(factors[n], product.values.conjugated), gathered[n], sum);
    }
    sum = group_sum(sum, lanes);
    if (row < rows && member == 0) finish<Reduces>(epilogue, {row, 0}, sum, partial);
    if constexpr (!Reduces) break;  // The grid covers all rows.
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, 0);
}

template <bool Reduces, class V, class Epilogue>
cudaError_t launch_traversal(const ShortRowSpmv& product, const Epilogue& epilogue, const Launch& launch) {
  const Index units = ceil_div(product.csr.rows * product.lanes, short_row_threads);
  return launch_pass<short_row_kernel<Reduces, V, Epilogue>>(
      grid_size<short_row_kernel<Reduces, V, Epilogue>>(units, short_row_threads, epilogue.sink, launch),
      short_row_threads, launch, product, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
