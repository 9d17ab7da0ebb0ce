// The SpMV kernels with the linear epilogue, for every pair of types.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/spmv.cuh"

namespace lacuna::detail {

cudaError_t launch_linear_spmv(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  const Spmv& product = std::get<Spmv>(pass.product);
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    const LinearEpilogue<X> epilogue{terms, pass.sink};
    return pass.sink.reduction.op == ReduceOp::none ? launch_spmv<false, V>(product, epilogue, launch)
                                                    : launch_spmv<true, V>(product, epilogue, launch);
  });
}

}  // namespace lacuna::detail
