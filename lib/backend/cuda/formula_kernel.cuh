#pragma once

#include "backend/interpreter.hpp"
#include "lacuna/kernels/dense_pass.cuh"

// An interpreted formula on vectors, whose addresses take far fewer instructions than a matrix's.
namespace lacuna::detail {

template <class T>
struct FormulaTuning {
  static constexpr int threads = 256;
  static constexpr int batch = sizeof(T) > 8 ? 2 : 4;
  static constexpr int blocks_per_multiprocessor = ComplexLike<T> ? 3 : 4;
  static constexpr FunctionSet function_set = ComplexLike<T> ? FunctionSet::calls : FunctionSet::inlines;
};

template <class T, class Tuning = FormulaTuning<T>>
__global__ void LACUNA_LAUNCH_BOUNDS(Tuning::threads, Tuning::blocks_per_multiprocessor)
    formula_kernel(Index size, const __grid_constant__ Interpreter<T, Tuning::function_set> formula,
                   Scratch scratch) {
  constexpr int batch = Tuning::batch;
  constexpr int threads = Tuning::threads;
  constexpr int per_sector = 32 / sizeof(T);
  Partial partial = formula.sink.reduction.identity();
  const bool only_stores = formula.sink.reduction.op == ReduceOp::none && formula.sink.type == dtype_of<T>;
  begin_pass();
  if (scratch.guard.skips()) return;
  for (Index start = Index{blockIdx.x} * threads * batch; start < size;
       start += Index{gridDim.x} * threads * batch) {
    const int left = static_cast<int>(lesser<Index>(size - start, threads * batch));
    for (int position = threadIdx.x * per_sector; position < left; position += threads * per_sector)
      formula.announce(start + position);
    const VectorRun<threads> at{start + threadIdx.x,
                                (left - static_cast<int>(threadIdx.x) + threads - 1) / threads};
    const T no_products[batch] = {};
    T values[batch];
    formula.evaluate(at, no_products, values);
    if (only_stores) {
      T* out = &formula.sink.array.template element<T>({at.first, 0});
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        if (n < at.count) out[n * threads * formula.sink.array.row_stride] = values[n];
      }
      continue;
    }
#pragma unroll
    for (int n = 0; n < batch; ++n) {
      if (n < at.count) formula.sink.template put<true>({at.first + n * threads, 0}, values[n], partial);
    }
  }
  reduce_grid(formula.sink.reduction, partial, scratch, 0);
}

template <class T, class Tuning = FormulaTuning<T>>
cudaError_t launch_formula_on_vectors(const Pass& pass, const MapFunction& function, const Launch& launch) {
  const Index units = ceil_div(pass.extent.rows, Tuning::threads * Tuning::batch);
  return launch_pass<formula_kernel<T, Tuning>>(
      grid_size<formula_kernel<T, Tuning>>(units, Tuning::threads, pass.sink, launch), Tuning::threads,
      launch, pass.extent.rows, Interpreter<T, Tuning::function_set>(pass, function), launch.scratch);
}

}  // namespace lacuna::detail
