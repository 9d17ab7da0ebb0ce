// The pass with several outputs. A stage reads an earlier one's elements from the cache, not from memory.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/dense_pass.cuh"

namespace lacuna::detail {
namespace {

template <class T>
struct Stages {
  LinearEpilogue<T> each[StagedPass::capacity];
  int count;
};

template <class T>
__global__ void __launch_bounds__(dense_threads)
    staged_kernel(Index size, const __grid_constant__ Stages<T> stages, Scratch scratch) {
  constexpr int batch = NoProduct<T>::batch;
  const Dealer<batch> dealer{{size, 1}};
  Partial partials[StagedPass::capacity];
#pragma unroll
  for (int k = 0; k < StagedPass::capacity; ++k) partials[k] = stages.each[k].sink.reduction.identity();
  begin_pass();
  for (Index unit = blockIdx.x; unit < dealer.units(); unit += gridDim.x) {
    Position at[batch];
    const int count = dealer.deal(unit, at);
    const T no_products[batch] = {};
#pragma unroll
    for (int k = 0; k < StagedPass::capacity; ++k) {
      if (count == 0 || k >= stages.count) break;
      T values[batch];
      stages.each[k].evaluate(at, no_products, values);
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
    Stages<T> stages{{}, pass.count};
    Sink reducing;
    for (int k = 0; k < pass.count; ++k) {
      stages.each[k] = {pass.stages[k].terms, pass.stages[k].sink};
      if (pass.stages[k].sink.reduction.op != ReduceOp::none) reducing = pass.stages[k].sink;
    }
    unsigned blocks = grid_size<staged_kernel<T>>(Dealer<NoProduct<T>::batch>{{pass.size, 1}}.units(),
                                                  dense_threads, reducing, launch);
    if (reducing.reduction.op != ReduceOp::none)
      blocks = lesser<unsigned>(blocks, Scratch::most_reducing_blocks / StagedPass::capacity);
    return launch_pass<staged_kernel<T>>(blocks, dense_threads, launch, pass.size, stages, launch.scratch);
  });
}

}  // namespace lacuna::detail
