// The pass with several outputs. A stage reads an earlier one's elements from the cache, not from memory.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/scalar_steps.hpp"
#include "lacuna/kernels/dense_pass.cuh"

namespace lacuna::detail {
namespace {

constexpr int weights_per_stage = LinearTerms::capacity + 1;

template <class T>
struct Stages {
  LinearEpilogue<T> each[StagedPass::capacity];
  ScalarSteps before;
  int count;
  bool runs_backwards;
};

/// Every thread block does the scalar steps for itself, which is quicker than a kernel for them. The last to
/// have read the cells stores the results.
template <class T>
__device__ void find_weights(const Stages<T>& stages, T* weights, unsigned* arrivals) {
  __shared__ Complex<double> cells[ScalarSteps::most_cells];
  const ScalarSteps& before = stages.before;
  const int thread = threadIdx.x;
  const bool has_weight = thread < stages.count * weights_per_stage;
  const LinearTerms& terms = stages.each[has_weight ? thread / weights_per_stage : 0].linear;
  const int term = thread % weights_per_stage;
  const Multiplier& weight = (term < LinearTerms::capacity ? terms.terms[term] : terms.scale).weight;
  int cell = before.cell_count - 1;
  while (cell >= 0 && before.cells[cell].address != weight.scalar) --cell;
  if (has_weight && cell < 0) weights[thread] = weight.as<T>();
  if (thread < before.cell_count) cells[thread] = load_cell(before.cells[thread]);
  __syncwarp();
  if (thread == 0) run_steps(before, cells);
  __syncwarp();
  if (has_weight && cell >= 0) weights[thread] = scaled(weight.host.as<T>(), convert<T>(cells[cell]));
  __syncthreads();
  if (thread == blockDim.x - 1 && before.count > 0 && arrives_last(arrivals, gridDim.x))
    store_cells(before, cells);
}

/// A small pass takes as long as one thread's instructions. So a thread has one element, and an extra warp
/// stores the cells. On an H100, a captured CG iteration on 16,384 rows then takes 18.1 microseconds,
/// not 20.6.
template <class T, bool IsSmall>
__global__ void LACUNA_LAUNCH_BOUNDS(dense_threads + (IsSmall ? warp_lanes : 0), IsSmall         ? 2
                                                                                 : sizeof(T) > 8 ? 3
                                                                                                 : 4)
    staged_kernel(Index size, const __grid_constant__ Stages<T> stages, Scratch scratch) {
  constexpr int batch = IsSmall ? 1 : NoProduct<T>::batch;
  __shared__ T weights[StagedPass::capacity * weights_per_stage];
  const Dealer<batch> dealer{{size, 1}};
  Partial partials[StagedPass::capacity];
#pragma unroll
  for (int k = 0; k < StagedPass::capacity; ++k) partials[k] = stages.each[k].sink.reduction.identity();
  begin_pass();
  find_weights(stages, weights, scratch.arrivals + StagedPass::capacity);
  for (Index unit = blockIdx.x; unit < dealer.units() && (!IsSmall || threadIdx.x < dense_threads);
       unit += gridDim.x) {
    Position at[batch];
    const int count = dealer.deal(stages.runs_backwards ? dealer.units() - 1 - unit : unit, at);
    const T no_products[batch] = {};
#pragma unroll
    for (int k = 0; k < StagedPass::capacity; ++k) {
      if (count == 0 || k >= stages.count) break;
      T values[batch];
      stages.each[k].evaluate(at, no_products, values, [&](const Multiplier& /*weight*/, int term) {
        return weights[k * weights_per_stage + term];
      });
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        if (n < count) stages.each[k].sink.template put<true>(at[n], values[n], partials[k]);
      }
    }
  }
#pragma unroll
  for (int k = 0; k < StagedPass::capacity; ++k) {
    reduce_grid(stages.each[k].sink.reduction, partials[k],
                {scratch.arrivals + k, nullptr, scratch.partials + k * gridDim.x}, 0);
    __syncthreads();  // The next reduction uses the same shared memory.
  }
}

}  // namespace

cudaError_t launch_staged(const StagedPass& pass, const Launch& launch) {
  return dispatch(pass.dtype, [&]<class T>(T) {
    // Without a reduction it runs backwards: the cache holds the ends of the vectors from the pass before,
    // and a product after it wants their starts.
    Stages<T> stages{{}, pass.before, pass.count, true};
    for (int k = 0; k < pass.count; ++k) {
      stages.each[k] = {pass.stages[k].terms, pass.stages[k].sink};
      if (pass.stages[k].sink.reduction.op != ReduceOp::none) stages.runs_backwards = false;
    }
    if (const Index units = ceil_div(pass.size, dense_threads); units <= 2 * launch.multiprocessors) {
      return launch_pass<staged_kernel<T, true>>(static_cast<unsigned>(greater<Index>(units, 1)),
                                                 dense_threads + warp_lanes, launch, pass.size, stages,
                                                 launch.scratch);
    }
    constexpr auto kernel = staged_kernel<T, false>;
    const unsigned blocks = lesser<unsigned>(
        resident_grid<kernel>(Dealer<NoProduct<T>::batch>{{pass.size, 1}}.units(), dense_threads, launch),
        Scratch::most_reducing_blocks / StagedPass::capacity);
    return launch_pass<kernel>(blocks, dense_threads, launch, pass.size, stages, launch.scratch);
  });
}

}  // namespace lacuna::detail
