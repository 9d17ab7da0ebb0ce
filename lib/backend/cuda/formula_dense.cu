// Formulas of built-in functions without a product, for statements in .cpp files.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/cuda/formula_kernel.cuh"

namespace lacuna::detail {

cudaError_t launch_formula_dense(const Pass& pass, const MapFunction& function, const Launch& launch) {
  return dispatch(function.compute_type, [&]<class T>(T) {
    return pass.extent.cols == 1
               ? launch_formula_on_vectors<T>(pass, function, launch)
               : launch_dense<true>(pass.extent, NoProduct<T>{}, Interpreter<T>(pass, function), launch);
  });
}

}  // namespace lacuna::detail
