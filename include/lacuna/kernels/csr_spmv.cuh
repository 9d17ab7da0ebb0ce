#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/sliced_rows.hpp"

// Load-balanced CSR. A thread block multiplies one tile's entries into shared memory, and then sums its rows.
namespace lacuna::detail {

struct CsrTuning {
  static constexpr int threads = 128;
  static constexpr int blocks_per_multiprocessor = 8;
};

/// Skips one element in 16, so that rows of equal length start in different banks.
__device__ __forceinline__ int padded(int i) { return i + i / 16; }

template <class X>
__device__ __forceinline__ X sum_shared(const X* products, int first, int end, int step) {
  X sum{};
  for (int i = first; i < end; i += step) sum = sum + products[padded(i)];
  return sum;
}

template <int Threads, class V, class X>
__device__ __forceinline__ void multiply_tile(const Spmv& product, Index first_entry, int count,
                                              X* products) {
  constexpr int batch = CsrTiling::capacity / Threads;
  const auto* x = static_cast<const X*>(product.x);
  const std::int32_t* tile_columns = product.csr.columns + first_entry;
  int columns[batch];
  V factors[batch];
#pragma unroll
  for (int n = 0; n < batch; ++n) {
    const int i = threadIdx.x + n * Threads;
    columns[n] = i < count ? load_once(tile_columns + i) : -1;
  }
  if (product.values.sources == nullptr) {
    const V* tile_values = static_cast<const V*>(product.values.data) + first_entry;
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const int i = threadIdx.x + n * Threads;
      factors[n] = i < count ? load_once(tile_values + i) : V{};
    }
  } else {
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      const int i = threadIdx.x + n * Threads;
      factors[n] = i < count ? *product.values.address<V>(first_entry + i) : V{};
    }
  }
  X gathered[batch];
#pragma unroll
  for (int n = 0; n < batch; ++n) gathered[n] = columns[n] >= 0 ? x[columns[n]] : X{};
#pragma unroll
  for (int n = 0; n < batch; ++n) {
    products[padded(threadIdx.x + n * Threads)] =
        conjugate(factors[n], product.values.conjugated) * gathered[n];
  }
}

template <bool Reduces, class V, class Epilogue, class Tuning = CsrTuning>
__global__ void __launch_bounds__(Tuning::threads, Tuning::blocks_per_multiprocessor /
                                                       (sizeof(typename Epilogue::Product) > 8 ? 2 : 1))
    csr_kernel(const __grid_constant__ Spmv product, const __grid_constant__ Epilogue epilogue,
               Scratch scratch) {
  using X = typename Epilogue::Product;
  constexpr int threads = Tuning::threads;
  constexpr int longest_serial_sum = 32;
  __shared__ X products[CsrTiling::capacity + CsrTiling::capacity / 16];
  const Offsets offsets = product.csr.offsets;
  const int lane = threadIdx.x % warp_lanes;
  Partial partial = epilogue.sink.reduction.identity();

  for (Index tile = blockIdx.x; tile < product.tiling.count; tile += gridDim.x) {
    const CsrTiling::Cut begin = product.tiling.cuts[tile];
    const CsrTiling::Cut end = product.tiling.cuts[tile + 1];
    const int count = static_cast<int>(end.entry - begin.entry);
    const int ending_rows = static_cast<int>(end.row - begin.row);
    // As many lanes to a row as there are threads to spare.
    const int shift = lesser(5, greater(0, __clz(ending_rows) + __ffs(threads) - 33));
    const int lanes = 1 << shift;
    const auto offset_in_tile = [&](int row) {
      return static_cast<int>(
          greater<Index>(offsets[begin.row + lesser(row, ending_rows)] - begin.entry, -1));
    };

    int row = threadIdx.x >> shift;
    int first = offset_in_tile(row);
    int stop = offset_in_tile(row + 1);
    const int tail = offset_in_tile(ending_rows);
    if (Reduces && threadIdx.x == 0) scratch.partials[gridDim.x + tile] = epilogue.sink.reduction.identity();
    multiply_tile<threads, V>(product, begin.entry, count, products);
    __syncthreads();

    // The first row may have begun in an earlier tile, and the row after the last may go on into later ones.
    const auto hand_in = [&](Index split, int from, int to) {
      const SplitRow pieces{split, (offsets[split] + split) / CsrTiling::span,
                            (offsets[split + 1] + split) / CsrTiling::span};
      finish_split_row<Reduces>(epilogue, scratch, pieces, tile,
                                group_sum(sum_shared(products, from + lane, to, warp_lanes)));
    };
    const bool has_head = threadIdx.x < warp_lanes && ending_rows > 0 && shuffle(first, 0) < 0;
    const bool has_tail = threadIdx.x >= threads - warp_lanes && tail < count;
    if (has_head || has_tail)
      hand_in(has_head ? begin.row : end.row, has_head ? 0 : greater(tail, 0),
              has_head ? shuffle(stop, 0) : count);

    while (__any_sync(whole_warp, row < ending_rows)) {
      const bool whole = row < ending_rows && first >= 0;
      const bool is_long = whole && stop - first > longest_serial_sum * lanes;
      const int member = lane & (lanes - 1);
      X sum = group_sum(whole && !is_long ? sum_shared(products, first + member, stop, lanes) : X{}, lanes);
      for (unsigned waiting = __ballot_sync(whole_warp, is_long && member == 0); waiting != 0;
           waiting &= waiting - 1) {
        const int owner = __ffs(waiting) - 1;
        const X total =
            group_sum(sum_shared(products, shuffle(first, owner) + lane, shuffle(stop, owner), warp_lanes));
        if (lane == owner) sum = total;
      }
      if (whole && member == 0) finish<Reduces>(epilogue, {begin.row + row, 0}, sum, partial);
      row += threads >> shift;
      if (row < ending_rows) {
        first = offset_in_tile(row);
        stop = offset_in_tile(row + 1);
      }
    }
    if (tile + gridDim.x < product.tiling.count) __syncthreads();
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, product.tiling.count);
}

}  // namespace lacuna::detail
