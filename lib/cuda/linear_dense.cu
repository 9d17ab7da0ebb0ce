// Dense passes with the linear epilogue: sums, and products that take one thread for each element.
#include "cuda/cuda_backend.hpp"
#include "lacuna/kernels/dense_pass.cuh"

namespace lacuna::detail {
namespace {

template <class Product, class V, class X>
struct ElementSource {
  static constexpr int batch = 1;
  Product product;

  __device__ X operator()(Position at) const { return product.template element<V, X>(at); }
};

template <class Product>
cudaError_t launch_product(const Product& product, const Pass& pass, const LinearTerms& terms,
                           const Launch& launch) {
  return dispatch_product(product.matrix_type, pass.dtype, [&]<class V, class X>(V, X) {
    return launch_dense<true>(pass.extent, ElementSource<Product, V, X>{product},
                              LinearEpilogue<X>{terms, pass.sink}, launch);
  });
}

}  // namespace

cudaError_t launch_linear_dense(const Pass& pass, const LinearTerms& terms, const Launch& launch) {
  if (const auto* product = std::get_if<Spmm>(&pass.product))
    return launch_product(*product, pass, terms, launch);
  if (const auto* product = std::get_if<BlockProduct>(&pass.product))
    return launch_product(*product, pass, terms, launch);
  return dispatch(pass.dtype, [&]<class T>(T) {
    const LinearEpilogue<T> epilogue{terms, pass.sink};
    return pass.sink.reduction.op == ReduceOp::none
               ? launch_dense<false>(pass.extent, NoProduct<T>{}, epilogue, launch)
               : launch_dense<true>(pass.extent, NoProduct<T>{}, epilogue, launch);
  });
}

}  // namespace lacuna::detail
