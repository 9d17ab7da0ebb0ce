#pragma once

#include "backend/cuda/blocks/pivots.cuh"

// The steps of LU with partial pivoting for blocks of hundreds of rows, one panel of columns at a time. A
// matrix product then updates the rest, on the tensor cores in double precision. The blocks are column-major.
namespace lacuna::detail {

template <class T>
struct Panels {
  T* lu;
  int size;
  int count;     // Of panels in a block.
  int* swaps;    // As LAPACK's.
  int* sources;  // For each step, where its pivot row was before that panel.
  int* moves;    // For each panel and each row from its first on, where that row goes.

  __device__ T* block(Index member) const { return lu + member * size * size; }
  __device__ int* moves_of(Index member, int panel) const { return moves + (member * count + panel) * size; }
};

/// A thread holds one row of a panel, and that row's position after the exchanges so far.
template <class T, int Width>
class PanelRow {
 public:
  struct Shared {
    unsigned keys[warp_lanes];
    alignas(16) T pivot_row[Width];
    int pivot_position;
  };

  __device__ PanelRow(const Panels<T>& panels, int first)
      : block_(panels.block(blockIdx.x) + Index{first} * panels.size),
        size_(panels.size),
        first_(first),
        position_(first + threadIdx.x) {
#pragma unroll
    for (int c = 0; c < Width; ++c)
      a_[c] = position_ < size_ && first + c < size_ ? block_[c * size_ + position_] : T{};
  }

  template <int K = 0>
  __device__ __forceinline__ void factor(Shared& shared, int* swaps, int* sources) {
    const int step = first_ + K;
    if (step >= size_) return;
    const int lane = threadIdx.x % warp_lanes;
    // A magnitude with its thread in the low bits. At least 9 bits of mantissa remain.
    const bool is_open = position_ >= step && position_ < size_;
    const unsigned key = is_open ? (magnitude_bits(a_[K]) | 2047) - threadIdx.x : 0;
    const unsigned best_in_warp = warp_max(key);
    if (lane == 0) shared.keys[threadIdx.x / warp_lanes] = best_in_warp;
    __syncthreads();
    const bool is_pivot = key == warp_max(lane * warp_lanes < blockDim.x ? shared.keys[lane] : 0);
    if (is_pivot) {
#pragma unroll
      for (int c = K; c < Width; ++c) shared.pivot_row[c] = a_[c];
      shared.pivot_position = position_;
      swaps[step] = position_ + 1;
      sources[step] = first_ + threadIdx.x;
    }
    __syncthreads();
    position_ = is_pivot ? step : position_ == step ? shared.pivot_position : position_;
    if (is_open && !is_pivot) {
      const T pivot = shared.pivot_row[K];
      a_[K] = quotient(a_[K], pivot, reciprocal(pivot));
#pragma unroll
      for (int c = K + 1; c < Width; ++c) a_[c] = multiply_add(-a_[K], shared.pivot_row[c], a_[c]);
    }
    if constexpr (K + 1 < Width) factor<K + 1>(shared, swaps, sources);
  }

  __device__ void store(int* moves) const {
    if (position_ >= size_) return;
    moves[first_ + threadIdx.x] = position_;
#pragma unroll
    for (int c = 0; c < Width; ++c) {
      if (first_ + c < size_) block_[c * size_ + position_] = a_[c];
    }
  }

 private:
  T* block_;
  int size_;
  int first_;
  int position_;
  T a_[Width];
};

template <class T, int Width, int MostThreads>
__global__ void __launch_bounds__(MostThreads) factor_panel(Panels<T> panels, int panel) {
  __shared__ typename PanelRow<T, Width>::Shared shared;
  const Index steps = Index{blockIdx.x} * panels.size;
  PanelRow<T, Width> row(panels, panel * Width);
  row.factor(shared, panels.swaps + steps, panels.sources + steps);
  row.store(panels.moves_of(blockIdx.x, panel));
}

inline constexpr int solve_threads = 128;
inline constexpr int columns_per_warp = 8;

/// Exchanges rows in the columns after a panel, and solves with its triangle. A lane has one of its rows.
template <class T, int Width>
__global__ void __launch_bounds__(solve_threads) solve_beside_panel(Panels<T> panels, int panel) {
  const int n = panels.size;
  const int first = panel * Width;
  const int lane = threadIdx.x % warp_lanes;
  const int first_col =
      first + Width + (blockIdx.y * solve_threads + threadIdx.x) / warp_lanes * columns_per_warp;
  if (first_col >= n) return;
  T* block = panels.block(blockIdx.x);
  const int row = first + lane % Width;
  const int source = panels.sources[Index{blockIdx.x} * n + row];
  const int target = panels.moves_of(blockIdx.x, panel)[row];
  T x[columns_per_warp];
  T displaced[columns_per_warp];
#pragma unroll
  for (int c = 0; c < columns_per_warp; ++c) {
    const T* column = block + lesser(first_col + c, n - 1) * n;
    x[c] = column[source];
    displaced[c] = column[row];
  }
#pragma unroll 8
  for (int k = 0; k < Width - 1; ++k) {
    const T multiplier = block[(first + k) * n + row];
#pragma unroll
    for (int c = 0; c < columns_per_warp; ++c) {
      const T known = shuffle(x[c], k);
      if (lane > k) x[c] = multiply_add(-multiplier, known, x[c]);
    }
  }
  __syncwarp();
#pragma unroll
  for (int c = 0; c < columns_per_warp; ++c) {
    if (lane >= Width || first_col + c >= n) break;
    block[(first_col + c) * n + row] = x[c];
    if (target >= first + Width) block[(first_col + c) * n + target] = displaced[c];
  }
}

/// Applies all later panels' exchanges to a panel's columns, in one pass.
template <class T, int Width, int MostThreads>
__global__ void __launch_bounds__(MostThreads) exchange_below_panels(Panels<T> panels) {
  constexpr int batch = Width < 8 ? Width : 8;
  const int n = panels.size;
  const int panel = blockIdx.y;
  const int row = (panel + 1) * Width + threadIdx.x;
  int position = row;
  for (int later = panel + 1; later < panels.count && position >= later * Width && row < n; ++later)
    position = panels.moves_of(blockIdx.x, later)[position];
  for (int done = 0; done < Width; done += batch) {
    T* columns = panels.block(blockIdx.x) + (panel * Width + done) * n;
    T moved[batch];
#pragma unroll
    for (int c = 0; c < batch; ++c) moved[c] = position != row ? columns[c * n + row] : T{};
    __syncthreads();
#pragma unroll
    for (int c = 0; c < batch; ++c) {
      if (position != row) columns[c * n + position] = moved[c];
    }
  }
}

}  // namespace lacuna::detail
