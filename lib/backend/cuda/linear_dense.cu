// Dense passes with the linear epilogue: sums, and products with a block-diagonal matrix.
#include "backend/cuda/cuda_backend.hpp"
#include "lacuna/kernels/dense_pass.cuh"

namespace lacuna::detail {
namespace {

template <class V, class X>
struct BlockSource {
  static constexpr int batch = 1;
  BlockProduct product;

  __device__ X operator()(Position at) const { return product.element<V, X>(at); }
};

}  // namespace

cudaError_t launch_linear_dense(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  if (const auto* product = std::get_if<BlockProduct>(&pass.product)) {
    return dispatch_product(product->matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
      return launch_dense<true>(pass.extent, BlockSource<V, X>{*product}, LinearEpilogue<X>{terms, pass.sink},
                                launch);
    });
  }
  return dispatch(pass.dtype, [&]<class T>(T) {
    const LinearEpilogue<T> epilogue{terms, pass.sink};
    return pass.sink.reduction.op == ReduceOp::none
               ? launch_dense<false>(pass.extent, NoProduct<T>{}, epilogue, launch)
               : launch_dense<true>(pass.extent, NoProduct<T>{}, epilogue, launch);
  });
}

}  // namespace lacuna::detail
