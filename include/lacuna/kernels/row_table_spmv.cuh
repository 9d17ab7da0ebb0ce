#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/row_table.hpp"

// SpMV with a table of rows. A thread takes rows that are whole periods apart, so it can usually reuse the
// kind of row that it holds in registers.
namespace lacuna::detail {

/// Microseconds for a grid of 160^3 on an H100, in single and double precision:
///   as here                      26.3   36.5
///   without prefetching          25.1   40.0, and 35.8 and 55.5 with an addend, against 31.4 and 47.5
///   without regard to periods    38.8   40.4
///   the kind loaded every time   40.8   39.7
template <class X>
struct RowTableTuning {
  static constexpr int threads = 128;
  static constexpr int batch = sizeof(X) > 8 ? 5 : 7;
  static constexpr int blocks_per_multiprocessor = sizeof(X) == 4 ? 12 : sizeof(X) == 8 ? 8 : 5;
  static constexpr int reducing_blocks_per_multiprocessor = sizeof(X) == 4 ? 9 : sizeof(X) == 8 ? 7 : 4;
};

/// One kind of row, if it has no more than `Batch` entries.
template <int Batch, class V>
struct HeldRow {
  unsigned kind = ~0U;
  int length = 0;
  int offsets[Batch] = {};
  V values[Batch] = {};

  __device__ __forceinline__ void load(const RowTable& matrix, unsigned wanted) {
    kind = wanted;
    length = matrix.lengths[kind];
#pragma unroll
    for (int n = 0; n < Batch; ++n) {
      const unsigned position = kind + n * static_cast<unsigned>(matrix.kind_count);
      offsets[n] = n < length ? matrix.offsets[position] : 0;
      values[n] = n < length
                      ? conjugate(static_cast<const V*>(matrix.table)[position], matrix.values.conjugated)
                      : V{};
    }
  }

  template <class X>
  __device__ __forceinline__ X times(const X* x) const {
    X gathered[Batch];
#pragma unroll
    for (int n = 0; n < Batch; ++n) gathered[n] = n < length ? x[offsets[n]] : X{};
    X sum{};
#pragma unroll
    for (int n = 0; n < Batch; ++n) sum = multiply_add(values[n], gathered[n], sum);
    return sum;
  }
};

template <class Epilogue>
__device__ __forceinline__ void prefetch_addend(const Epilogue& epilogue, unsigned row) {
  announce(epilogue, row);
}

template <class T>
__device__ __forceinline__ void prefetch_addend(const LinearEpilogue<T>& epilogue, unsigned row) {
  const Strided& first = epilogue.linear.terms[0].array;
  if (epilogue.linear.count > 0 && first.data != nullptr)
    prefetch(static_cast<const T*>(first.data) + row * first.row_stride);
}

template <bool Reduces, class V, class Epilogue, class Tuning = RowTableTuning<typename Epilogue::Product>>
__global__ void LACUNA_LAUNCH_BOUNDS(Tuning::threads, Reduces ? Tuning::reducing_blocks_per_multiprocessor
                                                              : Tuning::blocks_per_multiprocessor)
    row_table_kernel(const __grid_constant__ SpmvOf<RowTable> product,
                     const __grid_constant__ Epilogue epilogue, const __grid_constant__ Scratch scratch,
                     unsigned step) {
  using X = typename Epilogue::Product;
  const auto rows = static_cast<unsigned>(product.csr.rows);
  const X* x = static_cast<const X*>(product.x);
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  if (scratch.guard.skips()) return;
  unsigned row = blockIdx.x * Tuning::threads + threadIdx.x;
  if (row >= step) row = rows;
  unsigned next_kind = row < rows ? product.kind_of(row) : 0;
  const bool fits = *product.misfit == 0;
  HeldRow<Tuning::batch, V> held;
#pragma unroll 1
  for (; row < rows; row += step) {
    const unsigned kind = next_kind;
    if (row + step < rows) {
      next_kind = product.kind_of(row + step);
      prefetch(x + lesser(row + step, static_cast<unsigned>(product.csr.cols) - 1));
      prefetch_addend(epilogue, row + step);
    }
    if (kind != held.kind) held.load(product, kind);
    X sum;
    if (fits && held.length <= Tuning::batch) {
      sum = held.times(x + row);
    } else {
      sum = fits ? sum_table_row<Tuning::batch, V, X>(product, static_cast<int>(row), kind)
                 : sum_entries<V, X>(product, product.csr.offsets[row], product.csr.offsets[row + 1]);
      held = {};  // Frees its registers.
    }
    finish<Reduces>(epilogue, {row, 0}, sum, partial);
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, 0);
}

template <bool Reduces, class V, class Epilogue>
cudaError_t launch_traversal(const SpmvOf<RowTable>& product, const Epilogue& epilogue,
                             const Launch& launch) {
  using Tuning = RowTableTuning<typename Epilogue::Product>;
  const unsigned blocks = resident_grid<row_table_kernel<Reduces, V, Epilogue>>(
      ceil_div(product.csr.rows, Tuning::threads), Tuning::threads, launch);
  const unsigned threads = blocks * Tuning::threads;
  const bool keeps_period =
      threads < product.csr.rows && static_cast<unsigned>(product.period) <= threads / 16;
  return launch_pass<row_table_kernel<Reduces, V, Epilogue>>(
      blocks, Tuning::threads, launch, product, epilogue, launch.scratch,
      keeps_period ? threads - threads % product.period : threads);
}

}  // namespace lacuna::detail
