#pragma once

#include "lacuna/kernels/combine.cuh"
#include "lacuna/kernels/csr_rows.hpp"
#include "lacuna/kernels/sliced_rows.hpp"

// Load-balanced CSR. A thread block multiplies one tile's entries into shared memory, and then sums its rows.
namespace lacuna::detail {

/// On an H100 in double precision, a mesh takes 196 microseconds with these values, 220 with 6 thread blocks
/// on a multiprocessor, and 227 with 256 threads of 4 entries each. With 12 thread blocks, registers spill.
/// In complex double precision R-MAT takes 394, and 402 with 8 thread blocks and batches of 4.
template <class X>
struct CsrTuning {
  static constexpr int threads = 128;
  static constexpr int batch = 8;
  static constexpr int blocks_per_multiprocessor = sizeof(X) > 8 ? 6 : 8;
};

/// Skips one element in 16, so that rows of equal length start in different banks.
__device__ __forceinline__ int padded(int i) { return i + (i >> 4); }

template <class X>
__device__ __forceinline__ X sum_shared(const X* products, int first, int end, int step) {
  X sum{};
#pragma unroll 4
  for (int i = first; i < end; i += step) sum = sum + products[padded(i)];
  return sum;
}

/// Multiplies the tile's entries from `done` on, `Batch` to a thread. All loads are issued before any is
/// used.
template <int Threads, int Batch, class V, class X>
__device__ __forceinline__ void multiply_entries(const CsrSpmv& product, Index first_entry, int done,
                                                 int count, X* products) {
  const int first = done + threadIdx.x;
  const std::int32_t* own_columns = product.csr.columns + first_entry + first;
  const V* own_values = static_cast<const V*>(product.values.data) + first_entry + first;
  const auto exists = [&](int n) { return first + n * Threads < count; };
  int columns[Batch];
  V factors[Batch];
#pragma unroll
  for (int n = 0; n < Batch; ++n) columns[n] = exists(n) ? load_once(own_columns + n * Threads) : -1;
  if (product.values.sources == nullptr) {
#pragma unroll
    for (int n = 0; n < Batch; ++n) factors[n] = exists(n) ? load_once(own_values + n * Threads) : V{};
  } else {
#pragma unroll
    for (int n = 0; n < Batch; ++n)
      factors[n] = exists(n) ? *product.values.address<V>(first_entry + first + n * Threads) : V{};
  }
  X gathered[Batch];
#pragma unroll
  for (int n = 0; n < Batch; ++n)
    gathered[n] = columns[n] >= 0 ? static_cast<const X*>(product.x)[columns[n]] : X{};
#pragma unroll
  for (int n = 0; n < Batch; ++n) {
    if (exists(n))
      products[padded(first) + padded(n * Threads)] =
          conjugate(factors[n], product.values.conjugated) * gathered[n];
  }
}

template <bool Reduces, class V, class Epilogue, class Tuning = CsrTuning<typename Epilogue::Product>>
__global__ void LACUNA_LAUNCH_BOUNDS(Tuning::threads, Tuning::blocks_per_multiprocessor)
    csr_kernel(const __grid_constant__ CsrSpmv product, const __grid_constant__ Epilogue epilogue,
               const __grid_constant__ Scratch scratch) {
  using X = typename Epilogue::Product;
  constexpr int threads = Tuning::threads;
  constexpr int longest_serial_sum = 32;
  __shared__ __align__(
      16) unsigned char product_bytes[(CsrTiling::capacity + CsrTiling::capacity / 16) * sizeof(X)];
  X* products = reinterpret_cast<X*>(product_bytes);
  const Offsets offsets = product.csr.offsets;
  const int lane = threadIdx.x % warp_lanes;
  Partial partial = epilogue.sink.reduction.identity();
  begin_pass();
  if (scratch.guard.skips()) return;

  for (unsigned tile = blockIdx.x; tile < product.tiling.count; tile += gridDim.x) {
    const CsrTiling::Cut begin = product.tiling.cuts[tile];
    const CsrTiling::Cut end = product.tiling.cuts[tile + 1];
    const int first_row = static_cast<int>(begin.row);
    const int count = static_cast<int>(end.entry - begin.entry);
    const int ending_rows = static_cast<int>(end.row - begin.row);
    // As many lanes to a row as there are threads to spare.
    const int shift = lesser(5, greater(0, __clz(ending_rows) + __ffs(threads) - 33));
    const int lanes = 1 << shift;
    // -1 for a row that began in an earlier tile.
    const auto start_of = [&](int row) {
      return static_cast<int>(
          greater<Index>(offsets[first_row + lesser(row, ending_rows)] - begin.entry, -1));
    };

    int row = threadIdx.x >> shift;
    int first = start_of(row);
    int stop = start_of(row + 1);
    // One warp looks after the first row, and another the row after the last, which may go on into later
    // tiles.
    const bool takes_head = threadIdx.x < warp_lanes;
    const int edge = start_of(takes_head ? 0 : ending_rows);
    if (Reduces && threadIdx.x == 0) scratch.partials[gridDim.x + tile] = epilogue.sink.reduction.identity();
#pragma unroll 1
    for (int done = 0; done < count; done += threads * Tuning::batch)
      multiply_entries<threads, Tuning::batch, V>(product, begin.entry, done, count, products);
    __syncthreads();

    if (takes_head ? edge < 0 && ending_rows > 0 : threadIdx.x >= threads - warp_lanes && edge < count) {
      const Index split = first_row + (takes_head ? 0 : ending_rows);
      const SplitRow pieces{split, (offsets[split] + split) / CsrTiling::span,
                            (offsets[split + 1] + split) / CsrTiling::span};
      const X sum =
          sum_shared(products, greater(edge, 0) + lane, takes_head ? shuffle(stop, 0) : count, warp_lanes);
      finish_split_row<Reduces>(epilogue, scratch, pieces, tile, group_sum(sum));
    }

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
      if (whole && member == 0) finish<Reduces>(epilogue, {first_row + row, 0}, sum, partial);
      row += threads >> shift;
      if (row < ending_rows) {
        first = start_of(row);
        stop = start_of(row + 1);
      }
    }
    if constexpr (!Reduces) break;  // The grid covers all tiles.
    __syncthreads();
  }
  if constexpr (Reduces) reduce_grid(epilogue.sink.reduction, partial, scratch, product.tiling.count);
}

template <bool Reduces, class V, class Epilogue>
cudaError_t launch_traversal(const CsrSpmv& product, const Epilogue& epilogue, const Launch& launch) {
  constexpr int threads = CsrTuning<typename Epilogue::Product>::threads;
  return launch_pass<csr_kernel<Reduces, V, Epilogue>>(
      grid_size<csr_kernel<Reduces, V, Epilogue>>(product.tiling.count, threads, epilogue.sink, launch),
      threads, launch, product, epilogue, launch.scratch);
}

}  // namespace lacuna::detail
