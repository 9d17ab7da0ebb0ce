// The SpMV kernels with an interpreted formula, for every pair of types.
#include "backend/cuda/cuda_backend.hpp"
#include "backend/interpreter.hpp"
#include "lacuna/kernels/spmv.cuh"

namespace lacuna::detail {

cudaError_t launch_formula_spmv(const Pass& pass, const MapFunction& function, const Launch& launch) {
  const Spmv& product = std::get<Spmv>(pass.product);
  return dispatch_product(product.matrix_type, function.compute_type, [&]<class V, class X>(V, X) {
    return launch_spmv<true, V>(product, Interpreter<X>(pass, function), launch);
  });
}

}  // namespace lacuna::detail
