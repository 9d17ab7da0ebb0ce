// A whole loop as one kernel, for vectors so short that launches would take most of the time.
#include "backend/cuda/cell_steps.cuh"
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/resident_product.cuh"

namespace lacuna::detail {
namespace {

constexpr int most_resident_threads = 512;
constexpr int most_resident_warps = most_resident_threads / warp_lanes;

/// It is all in one piece, so that one register holds its address.
template <class T>
struct ResidentState {
  SweepStep steps[decltype(ResidentLoop::steps)::capacity];
  CellStep quick_steps[decltype(ResidentLoop::steps)::capacity];
  SweepTotal totals[decltype(ResidentLoop::totals)::capacity];
  MatrixShare<T> matrices[decltype(ResidentLoop::matrices)::capacity];
  Partial of_warps[ResidentLoop::most_combined][most_resident_warps];
};

template <int Words, class T>
__device__ __forceinline__ void reduce_in_warp(const SweepStep& step, const Reduction& reduction,
                                               char* memory, Partial& of_warp) {
  const Partial part = warp_total<Words>(
      reduction, reduce_share<T>(step, reduction, memory, step.size, threadIdx.x, blockDim.x));
  if (threadIdx.x % warp_lanes == 0) of_warp = part;
}

template <int Words>
__device__ __forceinline__ void combine_in_warp(const SweepTotal& total, const Partial* of_warps,
                                                Exchange& exchange, char* memory) {
  const Reduction reduction = total.reduction();
  const unsigned other = threadIdx.x % most_resident_warps;
  const Partial own = warp_total<Words, most_resident_warps>(
      reduction, other < blockDim.x / warp_lanes ? of_warps[other] : reduction.identity());
  const Partial all = exchange.of_all<Words>(reduction, own, threadIdx.x / warp_lanes);
  if (threadIdx.x % warp_lanes == 0) finish_total(total, all, memory);
}

template <class T>
__global__ void __launch_bounds__(most_resident_threads, 1)
    resident_kernel(const __grid_constant__ ResidentLoop program) {
  extern __shared__ __align__(16) char resident_memory[];
  __shared__ ResidentState<T> resident_state;
  char* memory = pinned(resident_memory);
  auto& [steps, quick_steps, totals, matrices, of_warps] = *pinned(&resident_state);
  auto* values = reinterpret_cast<CellValue*>(memory);
  const int thread = threadIdx.x;
  const int threads = blockDim.x;
  const int warp = thread / warp_lanes;
  const auto share_of = [](Index size) { return Share(static_cast<int>(size), blockIdx.x, gridDim.x); };

  Exchange exchange(program.mail);
  for (int k = thread; k < program.steps.count; k += threads) {
    SweepStep step = program.steps[k];
    if (step.is_scalar == 0 && step.action < SweepAction::combine) step.size = share_of(step.size).count;
    steps[k] = step;
    quick_steps[k] = CellStep(step);
  }
  for (int k = thread; k < program.cells.count; k += threads) load_cell(program.cells[k], values[k]);
  if (thread < program.totals.count) totals[thread] = program.totals[thread];
  for (int k = 0; k < program.matrices.count; ++k) {
    const MatrixShare<T> share(program.matrices[k], &at_operand<T>(memory, program.matrices[k].slot),
                               exchange.is_cluster());
    if (thread == 0) matrices[k] = share;
  }
  for (int k = 0; k < program.arrays.count; ++k)
    move_share<T>(program.arrays[k], false, memory, share_of(program.arrays[k].size), thread, threads);
  __syncthreads();

  int pending = 0;  // Totals whose parts are in of_warps.
#pragma unroll 1
  for (int number = 0; number < program.steps.count;) {
    const SweepStep step = steps[number++];
    if (step.follows_barrier != 0) __syncthreads();
    if (step.is_scalar != 0) {
      if (warp == 0) run_cell_steps(steps, quick_steps, number - 1, step.size, memory, program.history);
      number = step.size;
    } else if (step.action < SweepAction::reduce) {
      run_on_share<T>(step, memory, step.size, thread, threads);
    } else if (step.action == SweepAction::reduce) {
      const SweepTotal& total = totals[step.result.number()];
      Partial& of_warp = of_warps[pending++][warp];
      is_real_dot<T>(total) ? reduce_in_warp<1, T>(step, {ReduceOp::dot}, memory, of_warp)
                            : reduce_in_warp<3, T>(step, total.reduction(), memory, of_warp);
    } else if (step.action == SweepAction::combine) {
      exchange.begin();
      if (warp < pending) {
        const SweepTotal total = totals[step.result.number() + warp];
        is_real_dot<T>(total) ? combine_in_warp<1>({ReduceOp::dot, total.dtype, false, total.cell},
                                                   of_warps[warp], exchange, memory)
                              : combine_in_warp<3>(total, of_warps[warp], exchange, memory);
      }
      pending = 0;
    } else if (step.action == SweepAction::product) {
      const MatrixShare<T> matrix = matrices[step.operands[1].number()];
      matrix.multiply(&at_operand<T>(memory, step.result), program, exchange);
    } else if ((at_operand<double>(memory, step.operands[0]) != 0) ==
               (step.action == SweepAction::repeat_if)) {
      number = step.size;
    }
  }

  exchange.finish();  // Another thread block may not have read the cells yet.
  for (int k = 0; k < program.arrays.count; ++k)
    move_share<T>(program.arrays[k], true, memory, share_of(program.arrays[k].size), thread, threads);
  for (int k = thread; k < program.cells.count && blockIdx.x == 0; k += threads)
    store_cell(program.cells[k], values[k]);
}

/// Sets the same limits for every loop, since threads may launch theirs at once. Says whether the kernel was
/// compiled for clusters.
template <class Kernel>
cudaError_t raise_limits(Kernel kernel, bool& has_clusters) {
  int device = 0;
  int most_bytes = 0;
  cudaFuncAttributes attributes{};
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&most_bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, device);
  if (status == cudaSuccess) status = cudaFuncGetAttributes(&attributes, kernel);
  if (status == cudaSuccess)
    status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                  most_bytes - static_cast<int>(attributes.sharedSizeBytes));
  has_clusters = attributes.ptxVersion >= 90;
  return status == cudaSuccess && has_clusters
             ? cudaFuncSetAttribute(kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1)
             : status;
}

}  // namespace

cudaError_t launch_resident(const ResidentLoop& given, const Launch& launch) {
  return dispatch(given.type, [&]<class T>(T) {
    auto* kernel = resident_kernel<T>;
    ResidentLoop program = given;
    cudaLaunchConfig_t config =
        launch_config(program.blocks, program.threads, program.shared_bytes, launch.stream);
    bool has_clusters = false;
    int most_in_cluster = 1;
    cudaError_t status = raise_limits(kernel, has_clusters);
    if (status == cudaSuccess && has_clusters && program.blocks > 1 &&
        program.blocks <= ResidentLoop::most_in_cluster)
      status = cudaOccupancyMaxPotentialClusterSize(&most_in_cluster, kernel, &config);
    cudaLaunchAttribute together{};
    if (program.blocks <= most_in_cluster) {
      program.mail = nullptr;
      together.id = cudaLaunchAttributeClusterDimension;
      together.val.clusterDim = {static_cast<unsigned>(program.blocks), 1, 1};
    } else {
      if (status == cudaSuccess)
        status = cudaMemsetAsync(program.mail, 0, program.mail_bytes(), launch.stream);
      together.id = cudaLaunchAttributeCooperative;
      together.val.cooperative = 1;
    }
    config.attrs = &together;
    config.numAttrs = program.blocks > 1 ? 1 : 0;
    return status != cudaSuccess ? status : cudaLaunchKernelEx(&config, kernel, program);
  });
}

}  // namespace lacuna::detail
