#pragma once

#include "backend/cuda/cuda_backend.hpp"
#include "backend/interpreter.hpp"
#include "lacuna/kernels/spmv.cuh"

// The SpMV kernels with an interpreted formula. Each pair of types has a file, so that they compile side by
// side.
namespace lacuna::detail {

template <class V, class X>
cudaError_t launch_formula_spmv(const Pass& pass, const MapFunction& function, const Launch& launch) {
  return launch_spmv<true, V>(std::get<Spmv>(pass.product), Interpreter<X>(pass, function), launch);
}

}  // namespace lacuna::detail
