#pragma once

#include "backend/block_substitution.hpp"
#include "backend/cuda/blocks/register_lu.cuh"
#include "backend/cuda/blocks/staging.cuh"
#include "backend/cuda/blocks/tiled_lu.cuh"
#include "backend/cuda/cuda_backend.hpp"

// The kernel around RegisterLu.
namespace lacuna::detail {

inline constexpr int register_lu_warps = register_lu_threads / warp_lanes;

/// The lanes of one block. The warp's other blocks keep step with it.
struct LaneTeam {
  int member;
  int size;

  LACUNA_INLINE static bool any(bool holds) {
#ifdef __CUDA_ARCH__
    __syncwarp();
    holds = __any_sync(whole_warp, holds);
#endif
    return holds;
  }
};

/// Shifts a staged block's rows in place, if it is uneven.
template <class T>
__device__ void shift_staged_rows(LaneTeam team, T* staged, int size, int row_step, int col_step,
                                  bool is_uneven, float* shifts) {
  const SquareView<T> block{staged, is_uneven ? size : 0, row_step, col_step};
  find_row_shifts(team, block, size, shifts, shifts + size);
  for (int i = team.member; i < block.size; i += team.size) {
    for (int j = 0; j < size; ++j)
      staged[i * row_step + j * col_step] =
          shifted(staged[i * row_step + j * col_step], static_cast<int>(shifts[i]));
  }
  __syncwarp();
}

/// The second kernel's shared memory for each row, after the matrices: two floats for the shifts, and then
/// what a review needs, with room to align it.
inline constexpr int review_stride = review_bytes_per_row + 16;
inline constexpr int second_kernel_bytes_per_row = 2 * sizeof(float) + review_stride;

/// One thread does all the work on a block whose pivots are in doubt, which is rare. `lu` has room for its
/// factors.
template <class T>
__device__ __noinline__ void solve_doubtful(BlockBatch batch, BlockMatrices matrices, BlockSides sides,
                                            BatchFactors factors, Index member, T* lu,
                                            const float* found_shifts, unsigned char* scratch) {
  const int n = batch.size;
  const Index block = batch.block(member);
  scratch += -reinterpret_cast<std::uintptr_t>(scratch) % 16;
  auto* rows = reinterpret_cast<std::int32_t*>(scratch + n * review_bytes_per_row);
  std::int32_t* shifts = rows + n;
  if (factors.lu != nullptr) {
    lu = static_cast<T*>(factors.lu) + member * n * n;
    rows = factors.rows + member * n;
    shifts = factors.shifts + member * n;
  }
  for (int i = 0; i < n; ++i) shifts[i] = found_shifts != nullptr ? static_cast<int>(found_shifts[i]) : 0;
  const BlockReview<T, Alone> review({}, square_of<T>(matrices, batch, block), matrices.conjugated, lu, rows,
                                     shifts, scratch);
  batch.failed[block] = review.factor() && review.passes() ? 0 : 1;
  asm volatile("" ::: "memory");  // The scratch changes its type.
  if (factors.lu == nullptr)
    apply_block_factors(batch, block, lu, rows, shifts, {}, sides, reinterpret_cast<T*>(scratch));
}

/// A warp solves the next few blocks, which are called a tile. Without `Shifts`, a tile with uneven rows or
/// doubtful pivots is left to the second kernel, by a mark on its first block.
template <class T, int Lanes, int Rows, int Least, bool Shifts, class Staging>
__device__ __forceinline__ void solve_tile(unsigned tile, int warp, const BlockBatch& batch,
                                           const BlockMatrices& matrices, const BlockSides& sides,
                                           const BatchFactors& factors, const Staging& staging) {
  constexpr int per_warp = warp_lanes / Lanes;
  extern __shared__ __align__(16) unsigned char shared_bytes[];
  const int n = staging.size();
  const int pitch = staging.pitch();
  const int group = threadIdx.x % warp_lanes / Lanes;
  const unsigned first_member = tile * per_warp;
  if (first_member >= batch.count) return;
  const int members = lesser<int>(per_warp, static_cast<unsigned>(batch.count) - first_member);
  const bool present = group < members;
  const unsigned member = first_member + (present ? group : 0);
  const auto block = static_cast<unsigned>(batch.block(member));

  const T* values = static_cast<const T*>(matrices.values);
  const int block_elements = n * pitch;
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
  T* own = staged + (present ? group : 0) * block_elements;
  if (Staging::moves_packets && by_rows) {  // Known steps let the compiler read packets too.
    lu.load(static_cast<const T*>(__builtin_assume_aligned(own, packet_bytes)), pitch, 1,
            matrices.conjugated);
    asm volatile("" ::: "memory");  // Keeps the compiler from merging the two branches.
  } else {
    lu.load(own, by_rows ? pitch : 1, by_rows ? 1 : pitch, matrices.conjugated);
  }
  bool is_uneven = lu.has_uneven_rows() && present;
  float* shifts = nullptr;
  if constexpr (Shifts) {
    // They lie after all the thread block's matrices, with as much scratch.
    constexpr int per_thread_block = register_lu_warps * per_warp;
    shifts =
        reinterpret_cast<float*>(reinterpret_cast<T*>(shared_bytes) + per_thread_block * block_elements) +
        (warp * per_warp + group) * 2 * n;
    is_uneven = lu.in_any_lane(is_uneven) && present;
    shift_staged_rows({static_cast<int>(threadIdx.x % warp_lanes % Lanes), Lanes}, own, n,
                      by_rows ? pitch : 1, by_rows ? 1 : pitch, is_uneven, shifts);
    lu.load(own, by_rows ? pitch : 1, by_rows ? 1 : pitch, matrices.conjugated);
    lu.has_uneven_rows();  // It measures the shifted rows.
    if (!is_uneven) shifts = nullptr;
  }
  const bool is_left = !Shifts && __any_sync(whole_warp, is_uneven);
  // Small blocks factor before the test for uneven rows is acted on, so that its sums overlap with the first
  // steps. Size 32 would then take 770 microseconds, not 622.
  constexpr bool factors_first = Lanes < warp_lanes;
  if (factors_first) lu.factor();
  if (is_left) {
    if (threadIdx.x % warp_lanes == 0) batch.failed[block] = uneven_mark;
    return;
  }
  if constexpr (std::is_same_v<Staging, PacketStaging<double, warp_lanes>>) {
    factor_by_tiles<Staging::pitch()>(lu, own, by_rows);
  } else if (!factors_first) {
    lu.factor();
  }

  const bool failed = lu.failed();
  const bool is_first_lane = threadIdx.x % warp_lanes % Lanes == 0;
  bool is_doubtful = false;
  if constexpr (Shifts) {
    is_doubtful = lu.in_any_lane(lu.has_doubtful_pivot()) && present && !failed;
  } else if (__any_sync(whole_warp, lu.has_doubtful_pivot() && !failed)) {
    if (threadIdx.x % warp_lanes == 0) batch.failed[block] = uneven_mark;
    return;
  }
  if (present && is_first_lane) batch.failed[block] = failed ? 1 : 0;
  if (factors.lu != nullptr) {
    if (!is_doubtful)
      lu.store_factors(static_cast<T*>(factors.lu) + Index{member} * (n * n), factors.rows + member * n,
                       factors.shifts + member * n, shifts);
  } else {
    for (Index column = 0; column < sides.columns;) {
      if (shifts != nullptr) lu.shift_side(shifts, x);
      lu.substitute(x);
      __syncwarp();  // The solution may overwrite the right-hand side.
      if (!is_doubtful && (!failed || sides.clears_failed))
        lu.store_solution(column_of(sides.out, column), x, failed);
      if (++column < sides.columns) lu.load_side(column_of(sides.right, column), x);
    }
  }
  if constexpr (Shifts) {
    __syncwarp();
    if (is_doubtful && is_first_lane) {
      constexpr int per_thread_block = register_lu_warps * per_warp;
      unsigned char* scratch = shared_bytes +
                               per_thread_block * (block_elements * sizeof(T) + 2 * n * sizeof(float)) +
                               (warp * per_warp + group) * n * review_stride;
      solve_doubtful(batch, matrices, sides, factors, member, own, shifts, scratch);
    }
  }
}

template <class T, int Lanes, int Rows, int Least, int Resident, class Staging>
__global__ void LACUNA_LAUNCH_BOUNDS(register_lu_threads, Resident)
    register_lu_kernel(BlockBatch batch, BlockMatrices matrices, BlockSides sides, BatchFactors factors,
                       Staging staging) {
  // The shuffle tells the compiler that the whole warp has one value.
  const int warp = shuffle<int>(threadIdx.x / warp_lanes, 0);
  solve_tile<T, Lanes, Rows, Least, false>(blockIdx.x * register_lu_warps + warp, warp, batch, matrices,
                                           sides, factors, staging);
}

/// Each lane looks at one tile, and the warp solves those that are marked.
template <class T, int Lanes, int Rows, int Least>
__global__ void __launch_bounds__(register_lu_threads)
    uneven_register_lu_kernel(BlockBatch batch, BlockMatrices matrices, BlockSides sides,
                              BatchFactors factors, ElementStaging staging) {
  const int warp = threadIdx.x / warp_lanes;
  const auto tile_of = [&](unsigned lane) {
    return (lane * gridDim.x + blockIdx.x) * register_lu_warps + warp;
  };
  const Index first_member = Index{tile_of(threadIdx.x % warp_lanes)} * (warp_lanes / Lanes);
  const bool is_marked = first_member < batch.count && batch.failed[batch.block(first_member)] == uneven_mark;
  for (unsigned marked = __ballot_sync(whole_warp, is_marked); marked != 0; marked &= marked - 1) {
    solve_tile<T, Lanes, Rows, Least, true>(tile_of(__ffs(marked) - 1), warp, batch, matrices, sides, factors,
                                            staging);
    __syncwarp();
  }
}

/// `Resident` thread blocks are to fit on a multiprocessor, which bounds the registers. With `FullResident`,
/// an aligned batch of blocks that all fill the class gets a second kernel with that bound. It moves packets,
/// and has no branch between steps.
template <int Lanes, int Rows, int Resident, int FullResident = 0>
struct RegisterClass {
  static constexpr int capacity = Lanes * Rows;

  template <class T, int Least>
  static cudaError_t launch(const BlockBatch& batch, const BlockMatrices& matrices, const BlockSides& sides,
                            const BatchFactors& factors, cudaStream_t stream) {
    constexpr int per_thread_block = register_lu_warps * (warp_lanes / Lanes);
    const auto run = [&](auto kernel, auto staging, Index thread_blocks, std::size_t scratch_per_row) {
      return launch_kernel(kernel, static_cast<unsigned>(thread_blocks), register_lu_threads,
                           per_thread_block * batch.size * (sizeof(T) * staging.pitch() + scratch_per_row),
                           stream, batch, matrices, sides, factors, staging);
    };
    const Index all = ceil_div(batch.count, per_thread_block);
    const cudaError_t status = [&] {
      if constexpr (FullResident > 0) {
        using Packets = PacketStaging<T, capacity>;
        if (batch.size == capacity && batch.members == nullptr &&
            reinterpret_cast<std::uintptr_t>(matrices.values) % packet_bytes == 0)
          return run(register_lu_kernel<T, Lanes, Rows, capacity, FullResident, Packets>, Packets{}, all, 0);
      }
      return run(register_lu_kernel<T, Lanes, Rows, Least, Resident, ElementStaging>,
                 ElementStaging(batch.size), all, 0);
    }();
    if (status != cudaSuccess) return status;
    constexpr Index one_wave = 512;  // Enough to fill a GPU, in case every tile is marked.
    return run(uneven_register_lu_kernel<T, Lanes, Rows, Least>, ElementStaging(batch.size),
               greater(ceil_div(all, warp_lanes), lesser(all, one_wave)), second_kernel_bytes_per_row);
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
