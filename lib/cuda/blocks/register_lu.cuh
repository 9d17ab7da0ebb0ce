#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/blocks/pivots.cuh"
#include "cuda/cuda_backend.hpp"

// LU with partial pivoting in registers. `Lanes` lanes share a block, with `Rows` rows each. Rows never move:
// each remembers the step at which it was the pivot. A smaller block takes the last columns, so that the
// steps it skips are the longest ones.
namespace lacuna::detail {

inline constexpr int register_lu_threads = 64;

/// Division by a run-time divisor, exact while dividend * divisor < 2^22.
class SmallDivisor {
 public:
  explicit SmallDivisor(int divisor) : factor_(static_cast<unsigned>(ceil_div(1 << 22, divisor))) {}
  __device__ int divide(int dividend) const { return static_cast<int>(dividend * factor_ >> 22); }

 private:
  unsigned factor_;
};

/// A warp's blocks in shared memory. Each lane's rows take an odd number of elements, so lanes use different
/// banks.
struct Staging {
  Staging(int size, int rows) : lane_elements(rows * size | 1), by_size(size), by_area(size * size) {}

  int lane_elements;
  SmallDivisor by_size;
  SmallDivisor by_area;
};

template <class T, int Lanes, int Rows>
class RegisterLu {
 public:
  static constexpr int capacity = Lanes * Rows;
  static constexpr int blocks_per_warp = warp_lanes / Lanes;

  __device__ RegisterLu(int size, bool present)
      : size_(size), skipped_(capacity - size), rows_here_(present ? size - position() * Rows : 0) {}

  __device__ static int position() { return threadIdx.x % warp_lanes % Lanes; }
  __device__ bool failed() const { return failed_; }

  __device__ void load(const T* rows, bool conjugated) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      step_[r] = r < rows_here_ ? waiting : absent;
      inverse_[r] = T{};
#pragma unroll
      for (int c = 0; c < capacity; ++c)
        a_[r][c] =
            r < rows_here_ && c >= skipped_ ? conjugate(rows[r * size_ + c - skipped_], conjugated) : T{};
    }
  }

  __device__ void factor() {
#pragma unroll
    for (int k = 0; k < capacity; ++k) {
      if (k % pivots_per_word == 0) pivots_[k / pivots_per_word] = 0;
      if (k < skipped_) continue;
      const int row = find_pivot(k);
      pivots_[k / pivots_per_word] |= row << (k % pivots_per_word * 5);
      const T pivot = from_row(row, [&](int r) { return a_[r][k]; });
      const T inverse = reciprocal(pivot);
      // Any other entry that isn't finite spreads down its column, and so becomes a pivot.
      failed_ = failed_ || !is_finite(pivot) || !is_finite(inverse);
      T multipliers[Rows];
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (position() * Rows + r == row && step_[r] == waiting) {
          step_[r] = k;
          inverse_[r] = inverse;
        }
        multipliers[r] = T{};
        if (k + 1 < capacity && step_[r] == waiting)
          multipliers[r] = a_[r][k] = quotient(a_[r][k], pivot, inverse);
      }
#pragma unroll
      for (int c = k + 1; c < capacity; ++c) {
        const T above = from_row(row, [&](int r) { return a_[r][c]; });
#pragma unroll
        for (int r = 0; r < Rows; ++r) a_[r][c] = multiply_add(-multipliers[r], above, a_[r][c]);
      }
    }
  }

  __device__ void load_side(const BlockSides& sides, Index first_row, Index column, T (&x)[Rows]) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      x[r] = r < rows_here_ ? sides.element<T>(sides.right, first_row + position() * Rows + r, column) : T{};
  }

  __device__ void substitute(T (&x)[Rows]) const {
#pragma unroll
    for (int k = 0; k + 1 < capacity; ++k) {
      if (k < skipped_) continue;
      const T known = from_row(pivot_row(k), [&](int r) { return x[r]; });
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (step_[r] > k) x[r] = multiply_add(-a_[r][k], known, x[r]);
      }
    }
#pragma unroll
    for (int k = capacity - 1; k > 0; --k) {
      if (k <= skipped_) continue;
      const T known = from_row(pivot_row(k), [&](int r) { return x[r] * inverse_[r]; });
#pragma unroll
      for (int r = 0; r < Rows; ++r) {
        if (step_[r] < k) x[r] = multiply_add(-a_[r][k], known, x[r]);
      }
    }
  }

  __device__ void store_solution(const BlockSides& sides, Index first_row, Index column,
                                 const T (&x)[Rows]) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (r >= rows_here_ || (failed_ && !sides.clears_failed)) continue;
      sides.element<T>(sides.out, first_row + step_[r] - skipped_, column) =
          failed_ ? T{} : x[r] * inverse_[r];
    }
  }

  __device__ void store_factors(T* lu, std::int32_t* rows) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (r >= rows_here_) continue;
      rows[step_[r] - skipped_] = position() * Rows + r;
#pragma unroll
      for (int c = 0; c < capacity; ++c) {
        if (c >= skipped_) lu[(c - skipped_) * size_ + step_[r] - skipped_] = a_[r][c];
      }
    }
  }

 private:
  static constexpr int waiting = capacity;
  static constexpr int absent = -1;
  static constexpr int pivots_per_word = 6;
  using Key = PivotKey<capacity>;

  __device__ static int first_lane() { return threadIdx.x % warp_lanes - position(); }
  __device__ int pivot_row(int k) const {
    return pivots_[k / pivots_per_word] >> (k % pivots_per_word * 5) & 31;
  }

  __device__ int find_pivot(int k) const {
    unsigned best = 0;
#pragma unroll
    for (int r = 0; r < Rows; ++r)
      best = max(best, step_[r] == waiting ? Key::of(a_[r][k], position() * Rows + r) : 0U);
    if constexpr (Lanes == warp_lanes) {
      best = warp_max(best);
    } else {
      // Rotations cover a group of any size, since meeting a lane twice doesn't change a maximum.
#pragma unroll
      for (int distance = 1; distance < Lanes; distance *= 2)
        best = max(best, shuffle(best, first_lane() + (position() + distance) % Lanes));
    }
    return Key::row(best);
  }

  /// value_of(r) for the given row of the block, in all of its lanes.
  template <class ValueOf>
  __device__ static T from_row(int row, ValueOf value_of) {
    const auto number = static_cast<unsigned>(row);
    T value = value_of(0);
#pragma unroll
    for (int r = 1; r < Rows; ++r) value = number % Rows == r ? value_of(r) : value;
    return Lanes == 1 ? value : shuffle(value, first_lane() + number / Rows);
  }

  int size_;
  int skipped_;
  int rows_here_;
  bool failed_ = false;
  T a_[Rows][capacity];
  T inverse_[Rows];
  int step_[Rows];
  unsigned pivots_[(capacity + pivots_per_word - 1) / pivots_per_word];
};

/// Starts copying a warp's blocks to shared memory, by rows whatever their layout. The reads are coalesced.
template <class T, int Lanes, int Rows>
__device__ __forceinline__ void stage_blocks(const BlockBatch& batch, const BlockMatrices& matrices,
                                             const Staging& staging, Index first_member, T* staged) {
  const int n = batch.size;
  const int count = static_cast<int>(lesser<Index>(warp_lanes / Lanes, batch.count - first_member)) * n * n;
  const T* values = static_cast<const T*>(matrices.values);
  const auto copy_all = [&](auto address_of) {
#pragma unroll 4
    for (int i = threadIdx.x % warp_lanes; i < count; i += warp_lanes) {
      const int block = staging.by_area.divide(i);
      const int within = i - block * n * n;
      const int outer = staging.by_size.divide(within);
      const unsigned row = matrices.layout == Layout::row_major ? outer : within - outer * n;
      const int col = matrices.layout == Layout::row_major ? within - outer * n : outer;
      __pipeline_memcpy_async(
          staged + (block * Lanes + row / Rows) * staging.lane_elements + row % Rows * n + col,
          address_of(i, block, within), sizeof(T));
    }
  };
  if (batch.members == nullptr) {
    copy_all(
        [first = values + first_member * n * n](int i, int /*block*/, int /*within*/) { return first + i; });
  } else {
    copy_all([&](int /*i*/, int block, int within) {
      return values + batch.index.first_values[batch.members[first_member + block]] + within;
    });
  }
  __pipeline_commit();
}

template <class T, int Lanes, int Rows, int Resident>
__global__ void __launch_bounds__(register_lu_threads, Resident)
    register_lu_kernel(BlockBatch batch, BlockMatrices matrices, BlockSides sides, BatchFactors factors,
                       Staging staging) {
  using Lu = RegisterLu<T, Lanes, Rows>;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const int lane = threadIdx.x % warp_lanes;
  const int warp = threadIdx.x / warp_lanes;
  const Index first_member =
      (Index{blockIdx.x} * (register_lu_threads / warp_lanes) + warp) * Lu::blocks_per_warp;
  if (first_member >= batch.count) return;
  T* staged = reinterpret_cast<T*>(shared_bytes) + warp * warp_lanes * staging.lane_elements;
  stage_blocks<T, Lanes, Rows>(batch, matrices, staging, first_member, staged);

  const Index member = first_member + lane / Lanes;
  const bool present = lane / Lanes < Lu::blocks_per_warp && member < batch.count;
  const Index block = present ? batch.block(member) : 0;
  const Index first_row = batch.index.first_row(block);
  const Index columns = factors.lu == nullptr ? sides.columns : 0;
  Lu lu(batch.size, present);
  T x[Rows];
  if (columns > 0) lu.load_side(sides, first_row, 0, x);
  __pipeline_wait_prior(0);
  __syncwarp();
  lu.load(staged + lane * staging.lane_elements, matrices.conjugated);
  lu.factor();

  if (present && Lu::position() == 0) batch.failed[block] = lu.failed() ? 1 : 0;
  if (factors.lu != nullptr)
    lu.store_factors(static_cast<T*>(factors.lu) + member * batch.size * batch.size,
                     factors.rows + member * batch.size);
  for (Index column = 0; column < columns; ++column) {
    if (column > 0) lu.load_side(sides, first_row, column, x);
    lu.substitute(x);
    __syncwarp();  // The solution may overwrite the right-hand side.
    lu.store_solution(sides, first_row, column, x);
  }
}

/// `Resident` thread blocks are to fit on a multiprocessor, which bounds the registers.
template <int Lanes, int Rows, int Resident>
struct RegisterClass {
  static constexpr int capacity = Lanes * Rows;

  template <class T>
  static cudaError_t launch(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides,
                            const BatchFactors& factors, cudaStream_t stream) {
    const Staging staging(batch.size, Rows);
    const Index blocks =
        ceil_div(batch.count, Index{register_lu_threads / warp_lanes} * (warp_lanes / Lanes));
    return launch_kernel(register_lu_kernel<T, Lanes, Rows, Resident>, static_cast<unsigned>(blocks),
                         register_lu_threads, register_lu_threads * staging.lane_elements * sizeof(T), stream,
                         batch, matrices, sides, factors, staging);
  }
};

/// Launches the first class that the blocks fit.
template <class T, class... Classes>
cudaError_t launch_first_fit(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides,
                             const BatchFactors& factors, cudaStream_t stream) {
  cudaError_t status = cudaErrorInvalidValue;
  ((batch.size <= Classes::capacity &&
    (status = Classes::template launch<T>(batch, matrices, sides, factors, stream), true)) ||
   ...);
  return status;
}

}  // namespace lacuna::detail
