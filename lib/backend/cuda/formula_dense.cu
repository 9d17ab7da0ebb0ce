// Formulas of built-in functions without a product, for statements in .cpp files.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/formula_kernel.cuh"

namespace lacuna::detail {
namespace {

/// A computed input may be a whole row's work, so each gets a thread of its own.
template <class T>
struct OneByOne : NoProduct<T> {
  static constexpr int batch = 1;
};

/// A thread's loads are half as wide as those of floats, so it takes twice as many.
struct HalfTuning : FormulaTuning<float> {
  static constexpr int batch = 8;
  static constexpr FunctionSet function_set = FunctionSet::halves;
};

}  // namespace

cudaError_t launch_formula_dense(const Pass& pass, const MapFunction& function, const Launch& launch) {
  if (function.has_halves)
    return pass.extent.cols == 1
               ? launch_formula_on_vectors<float, HalfTuning>(pass, function, launch)
               : launch_dense<true>(pass.extent, NoProduct<float>{},
                                    Interpreter<float, FunctionSet::halves>(pass, function), launch);
  return dispatch(function.compute_type, [&]<class T>(T) {
    if (function.computed)
      return launch_dense<true>(pass.extent, OneByOne<T>{}, ComputingInterpreter<T>(pass, function), launch);
    return pass.extent.cols == 1
               ? launch_formula_on_vectors<T>(pass, function, launch)
               : launch_dense<true>(pass.extent, NoProduct<T>{}, Interpreter<T>(pass, function), launch);
  });
}

}  // namespace lacuna::detail
