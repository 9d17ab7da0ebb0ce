#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/row_table.hpp"

// A table of rows. A thread takes a few rows in turn, and reads the next one's kind while it waits for x.
namespace lacuna::detail {

template <class X>
struct RowTableTuning {
  static constexpr int threads = 128;
  static constexpr int batch = sizeof(X) > 8 ? 4 : 7;
  static constexpr int blocks_per_multiprocessor = sizeof(X) == 4 ? 16 : sizeof(X) == 8 ? 12 : 8;
};

template <bool Reduces, class V, class Epilogue, class Tuning = RowTableTuning<typename Epilogue::Product>>
__global__ void __launch_bounds__(Tuning::threads, Reduces ? Tuning::blocks_per_multiprocessor * 3 / 4
                                                           : Tuning::blocks_per_multiprocessor)
    row_table_kernel(const __grid_constant__ SpmvOf<RowTable> product,
                     const __grid_constant__ Epilogue epilogue, const __grid_constant__ Scratch scratch) {
  using X = typename Epilogue::Product;
  const auto rows = static_cast<unsigned>(product.csr.rows);
  const unsigned step = gridDim.x * Tuning::threads;
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  unsigned row = blockIdx.x * Tuning::threads + threadIdx.x;
  unsigned kind = row < rows ? product.kind_of(row) : 0;
  const bool fits = *product.misfit == 0;
#pragma unroll 1
  for (; row < rows; row += step) {
    const unsigned next_kind = row + step < rows ? product.kind_of(row + step) : 0;
    announce(epilogue, row);
    finish<Reduces>(epilogue, {row, 0},
                    fits ? sum_table_row<Tuning::batch, V, X>(product, static_cast<int>(row), kind)
                         : sum_entries<V, X>(product, product.csr.offsets[row], product.csr.offsets[row + 1]),
                    partial);
    kind = next_kind;
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, 0);
}

template <bool Reduces, class V, class Epilogue>
cudaError_t launch_traversal(const SpmvOf<RowTable>& product, const Epilogue& epilogue,
                             const Launch& launch) {
  using Tuning = RowTableTuning<typename Epilogue::Product>;
  return launch_pass<row_table_kernel<Reduces, V, Epilogue>>(
      resident_grid<row_table_kernel<Reduces, V, Epilogue>>(ceil_div(product.csr.rows, Tuning::threads),
                                                            Tuning::threads, launch),
      Tuning::threads, launch, product, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
