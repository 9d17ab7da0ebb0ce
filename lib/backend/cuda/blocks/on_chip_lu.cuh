#pragma once

#include <cuda_pipeline_primitives.h>

#include "backend/cuda/blocks/row_shifts.cuh"

// LU with partial pivoting, with the matrix in one thread block's registers. Rows are dealt to lanes and
// columns to warps, so one warp finds each pivot alone, and a step takes one barrier.
namespace lacuna::detail {

template <class T, int Rows, int Warps, int Columns>
class OnChipLu {
 public:
  static constexpr int height = Rows * warp_lanes;

  /// What the warp that owns a column tells the others. There are two, used alternately, since warps may be a
  /// step apart.
  struct Step {
    T multipliers[height];
    int pivot_row;
  };

  __device__ explicit OnChipLu(int size)
      : size_(size), lane_(threadIdx.x % warp_lanes), warp_(threadIdx.x / warp_lanes) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) step_[r] = row_of(r) < size ? waiting : absent;
  }

  __device__ bool failed() const { return failed_; }

  /// Row-major blocks pass through `panel`, 32 rows at a time, so that global reads are coalesced.
  __device__ void load(const T* values, const BlockMatrices& matrices, T* panel) {
    const bool by_rows = matrices.layout == Layout::row_major;
    const int pitch = size_ | 1;
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (by_rows) {
        if (r > 0) __syncthreads();
#pragma unroll
        for (int first = 0; first < warp_lanes; first += Warps) {
          const int i = first + warp_;
#pragma unroll
          for (int part = 0; part < Rows; ++part) {
            const int j = part * warp_lanes + lane_;
            if (i < warp_lanes && r * warp_lanes + i < size_ && j < size_)
              __pipeline_memcpy_async(panel + i * pitch + j, values + (r * warp_lanes + i) * size_ + j,
                                      sizeof(T));
          }
        }
        __pipeline_commit();
        __pipeline_wait_prior(0);
        __syncthreads();
      }
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        const int col = column_of(c);
        const bool inside = row_of(r) < size_ && col < size_;
        a_[r][c] = !inside ? T{}
                           : conjugate(by_rows ? panel[lane_ * pitch + col] : values[col * size_ + row_of(r)],
                                       matrices.conjugated);
      }
    }
  }

  __device__ void measure_rows(unsigned* largest) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      unsigned bits = 0;
#pragma unroll
      for (int c = 0; c < Columns; ++c) bits = greater(bits, magnitude_bits(a_[r][c]));
      atomicMax(largest + row_of(r), bits);
    }
  }

  __device__ void shift_rows(const std::int32_t* shifts) {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      const int shift = row_of(r) < size_ ? shifts[row_of(r)] : 0;
      if (shift == 0) continue;
#pragma unroll
      for (int c = 0; c < Columns; ++c) a_[r][c] = shifted(a_[r][c], shift);
    }
  }

  /// Recursion rather than a loop, since the compiler must know which registers each step works on.
  template <int C = 0>
  __device__ __forceinline__ void factor(Step (&steps)[2]) {
#pragma unroll 1
    for (int owner = 0; owner < Warps && C * Warps + owner < size_; ++owner) {
      const int k = C * Warps + owner;
      if (warp_ == owner) choose_pivot<C>(steps[k % 2]);
      __syncthreads();
      eliminate<C>(k, warp_ > owner, steps[k % 2]);
    }
    if constexpr (C + 1 < Columns) factor<C + 1>(steps);
  }

  __device__ void store(T* lu, std::int32_t* rows) const {
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      if (step_[r] == absent) continue;
      if (warp_ == 0) rows[step_[r]] = row_of(r);
#pragma unroll
      for (int c = 0; c < Columns; ++c) {
        if (column_of(c) < size_) lu[column_of(c) * size_ + step_[r]] = a_[r][c];
      }
    }
  }

 private:
  static constexpr int waiting = height;
  static constexpr int absent = -1;
  static constexpr unsigned row_mask = 127;

  __device__ int row_of(int r) const { return r * warp_lanes + lane_; }
  __device__ int column_of(int c) const { return c * Warps + warp_; }

  template <int C>
  __device__ __forceinline__ void choose_pivot(Step& step) {
    unsigned best = 0;
    T candidate{};
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      // A magnitude with its row in the low bits, and never 0. At least 12 bits of mantissa remain.
      const unsigned key =
          step_[r] == waiting ? (magnitude_bits(a_[r][C]) | (2 * row_mask + 1)) - row_of(r) : 0U;
      const T element = opaque(a_[r][C]);
      candidate = key > best ? element : candidate;
      best = greater(best, key);
    }
    const int row = static_cast<int>(~warp_max(best) & row_mask);
    const T pivot = shuffle(candidate, row % warp_lanes);
    const T inverse = reciprocal(pivot);
    failed_ = failed_ || !is_usable(inverse);
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      T multiplier{};
      if (step_[r] == waiting && row_of(r) != row) multiplier = a_[r][C] = quotient(a_[r][C], pivot, inverse);
      step.multipliers[row_of(r)] = multiplier;
    }
    if (lane_ == 0) step.pivot_row = row;
  }

  /// Updates this warp's columns after C, and C itself if it lies beyond the pivot's.
  template <int C>
  __device__ __forceinline__ void eliminate(int k, bool includes_c, const Step& step) {
    const int row = step.pivot_row;
    T multipliers[Rows];
#pragma unroll
    for (int r = 0; r < Rows; ++r) {
      multipliers[r] = -step.multipliers[row_of(r)];
      if (row_of(r) == row) step_[r] = k;
    }
    const int holder_bit = opaque(1 << row / warp_lanes);
    // A branch for each register row that may hold the pivot, since it can't be indexed at run time.
#pragma unroll
    for (int holder = 0; holder < Rows; ++holder) {
      if ((holder_bit >> holder & 1) == 0) continue;
#pragma unroll
      for (int j = C; j < Columns; ++j) {
        const T above = shuffle(opaque(a_[holder][j]), row % warp_lanes);
        if (j == C && !includes_c) continue;
#pragma unroll
        for (int r = 0; r < Rows; ++r) a_[r][j] = multiply_add(multipliers[r], above, a_[r][j]);
      }
    }
  }

  int size_;
  int lane_;
  int warp_;
  bool failed_ = false;
  T a_[Rows][Columns];
  int step_[Rows];
};

/// Without `Shifts` it only marks a block whose rows are uneven. With `Shifts` it factors only the marked
/// blocks.
template <class T, int Rows, int Warps, int Columns, int Resident, bool Shifts>
__global__ void LACUNA_LAUNCH_BOUNDS(Warps* warp_lanes, Resident)
    on_chip_lu_kernel(BlockBatch batch, BlockMatrices matrices, BatchFactors factors) {
  using Lu = OnChipLu<T, Rows, Warps, Columns>;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  __shared__ typename Lu::Step steps[2];
  __shared__ unsigned largest[Lu::height];
  const Index member = blockIdx.x;
  const Index block = batch.block(member);
  if constexpr (Shifts) {
    if (batch.failed[block] != uneven_mark) return;
    store_row_shifts<T>(batch, matrices, factors, member);
  } else {
    if (threadIdx.x < Lu::height) largest[threadIdx.x] = 0;
    if (threadIdx.x < batch.size) factors.shifts[member * batch.size + threadIdx.x] = 0;
    __syncthreads();
  }
  Lu lu(batch.size);
  lu.load(static_cast<const T*>(matrices.values) + batch.index.first_value(block), matrices,
          reinterpret_cast<T*>(shared_bytes));
  if constexpr (Shifts) {
    lu.shift_rows(factors.shifts + member * batch.size);
  } else {
    lu.measure_rows(largest);
  }
  lu.factor(steps);
  lu.store(static_cast<T*>(factors.lu) + member * batch.size * batch.size,
           factors.rows + member * batch.size);
  const bool is_uneven = !Shifts && has_uneven_rows<T>(largest, batch.size);
  const int failed = __syncthreads_or(lu.failed() ? 1 : 0);
  if (threadIdx.x == 0) batch.failed[block] = is_uneven ? uneven_mark : failed != 0 ? 1 : 0;
}

template <class T, int Rows, int Warps, int Columns, int Resident>
cudaError_t launch_on_chip_class(const BlockBatch& batch, const BlockMatrices& matrices,
                                 const BatchFactors& factors, cudaStream_t stream) {
  constexpr int most_panel_bytes = warp_lanes * (Warps * Columns + 1) * sizeof(T);
  using Lu = OnChipLu<T, Rows, Warps, Columns>;
  static_assert(most_panel_bytes + 2 * sizeof(typename Lu::Step) + Lu::height * sizeof(unsigned) <=
                least_shared_bytes_per_block);
  const auto run = [&](auto kernel) {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, most_panel_bytes);
    if (status != cudaSuccess) return status;
    return launch_kernel(kernel, static_cast<unsigned>(batch.count), Warps * warp_lanes, most_panel_bytes,
                         stream, batch, matrices, factors);
  };
  const cudaError_t status = run(on_chip_lu_kernel<T, Rows, Warps, Columns, Resident, false>);
  return status != cudaSuccess ? status : run(on_chip_lu_kernel<T, Rows, Warps, Columns, Resident, true>);
}

}  // namespace lacuna::detail
