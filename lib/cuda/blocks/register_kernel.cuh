#pragma once

#include <cuda_pipeline_primitives.h>

#include "cuda/blocks/register_lu.cuh"
#include "cuda/cuda_backend.hpp"

// The kernel around RegisterLu. A warp copies its blocks to shared memory with coalesced reads.
namespace lacuna::detail {

/// Lines of a block lie an odd number of elements apart in shared memory, so that lanes use different banks.
class Staging {
 public:
  explicit Staging(int size)
      : pitch_(size | 1), factor_(size % 2 == 0 ? static_cast<unsigned>(ceil_div(1 << 20, size)) : 0) {}

  LACUNA_INLINE int pitch() const { return pitch_; }

  /// Starts copying `count` elements. The division is exact, since count * size is below 2^20.
  template <class T>
  __device__ __forceinline__ void copy(T* to, const T* from, int count) const {
    constexpr int batch = 4;
    const auto copy_one = [&](unsigned i) {
      __pipeline_memcpy_async(to + i + (i * factor_ >> 20), from + i, sizeof(T));
    };
    int i = threadIdx.x % warp_lanes;
#pragma unroll 1
    for (; i + (batch - 1) * warp_lanes < count; i += batch * warp_lanes) {
#pragma unroll
      for (int n = 0; n < batch; ++n) copy_one(i + n * warp_lanes);
    }
#pragma unroll
    for (int n = 0; n < batch - 1; ++n) {
      if (i + n * warp_lanes < count) copy_one(i + n * warp_lanes);
    }
  }

 private:
  int pitch_;
  unsigned factor_;
};

template <class T, int Lanes, int Rows, int Least, int Resident>
__global__ void __launch_bounds__(register_lu_threads, Resident)
    register_lu_kernel(BlockBatch batch, BlockMatrices matrices, BlockSides sides, BatchFactors factors,
                       Staging staging) {
  constexpr int per_warp = warp_lanes / Lanes;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const int n = batch.size;
  const int group = threadIdx.x % warp_lanes / Lanes;
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = shuffle<int>(threadIdx.x / warp_lanes, 0);
  const unsigned first_member = (blockIdx.x * (register_lu_threads / warp_lanes) + warp) * per_warp;
  if (first_member >= batch.count) return;
  const int members = lesser<int>(per_warp, static_cast<unsigned>(batch.count) - first_member);
  const bool present = group < members;
  const unsigned member = first_member + (present ? group : 0);
  const auto block = static_cast<unsigned>(batch.block(member));

  const T* values = static_cast<const T*>(matrices.values);
  const int block_elements = n * staging.pitch();
  T* staged = reinterpret_cast<T*>(shared_bytes) + warp * per_warp * block_elements;
  if (batch.members == nullptr) {
    staging.copy(staged, values + Index{first_member} * (n * n), members * n * n);
  } else {
    const Index first_value = batch.index.first_values[block];
    for (int k = 0; k < members; ++k)
      staging.copy(staged + k * block_elements, values + shuffle(first_value, k * Lanes), n * n);
  }
  __pipeline_commit();

  const Index first_row = batch.members == nullptr ? block * n : batch.index.first_rows[block];
  const auto column_of = [&](const Strided& array, Index column) {
    return Strided{&sides.element<T>(array, first_row, column), array.row_stride};
  };
  RegisterLu<T, Lanes, Rows, Least> lu(n, present);
  T x[Rows];
  if (factors.lu == nullptr && sides.columns > 0) lu.load_side(column_of(sides.right, 0), x);
  __pipeline_wait_prior(0);
  __syncwarp();
  const bool by_rows = matrices.layout == Layout::row_major;
  lu.load(staged + (present ? group : 0) * block_elements, by_rows ? staging.pitch() : 1,
          by_rows ? 1 : staging.pitch(), matrices.conjugated);
  lu.factor();

  const bool failed = lu.failed();
  if (present && threadIdx.x % warp_lanes % Lanes == 0) batch.failed[block] = failed ? 1 : 0;
  if (factors.lu != nullptr)
    return lu.store_factors(static_cast<T*>(factors.lu) + Index{member} * (n * n), factors.rows + member * n);
  for (Index column = 0; column < sides.columns;) {
    lu.substitute(x);
    __syncwarp();  // The solution may overwrite the right-hand side.
    if (!failed || sides.clears_failed) lu.store_solution(column_of(sides.out, column), x, failed);
    if (++column < sides.columns) lu.load_side(column_of(sides.right, column), x);
  }
}

/// `Resident` thread blocks are to fit on a multiprocessor, which bounds the registers. With `FullToo`,
/// blocks that fill the class get a second kernel, which has no branch between steps.
template <int Lanes, int Rows, int Resident, bool FullToo = false>
struct RegisterClass {
  static constexpr int capacity = Lanes * Rows;

  template <class T, int Least>
  static cudaError_t launch(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides,
                            const BatchFactors& factors, cudaStream_t stream) {
    if constexpr (FullToo && Least < capacity) {
      if (batch.size == capacity) return launch<T, capacity>(batch, matrices, sides, factors, stream);
    }
    constexpr int per_thread_block = register_lu_threads / warp_lanes * (warp_lanes / Lanes);
    const Staging staging(batch.size);
    return launch_kernel(register_lu_kernel<T, Lanes, Rows, Least, Resident>,
                         static_cast<unsigned>(ceil_div(batch.count, per_thread_block)), register_lu_threads,
                         sizeof(T) * per_thread_block * batch.size * staging.pitch(), stream, batch, matrices,
                         sides, factors, staging);
  }
};

/// Launches the first class that the blocks fit. They have at least `Least` rows.
template <class T, int Least, class Class, class... Larger>
cudaError_t launch_first_fit(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides,
                             const BatchFactors& factors, cudaStream_t stream) {
  if constexpr (sizeof...(Larger) > 0) {
    if (batch.size > Class::capacity)
      return launch_first_fit<T, Class::capacity + 1, Larger...>(batch, matrices, sides, factors, stream);
  }
  return Class::template launch<T, Least>(batch, matrices, sides, factors, stream);
}

}  // namespace lacuna::detail
