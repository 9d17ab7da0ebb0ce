// What stands in for cuBLAS and cuSPARSE on the CPU, and the sampled product.
#include <Eigen/Core>

#include "backend/cpu/cpu_backend.hpp"

namespace lacuna::detail {
namespace {

template <class T>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

/// The array as it lies in memory: itself if column-major, and otherwise its transpose.
template <class T>
Eigen::Map<Dense<T>, 0, Eigen::OuterStride<>> stored(const BlasArray& array) {
  const BlasArray by_columns = array.layout == Layout::col_major ? array : array.transposed();
  return {static_cast<T*>(array.data), by_columns.rows, by_columns.cols, Eigen::OuterStride<>(array.stride)};
}

/// Each mix of layouts would be another instance of Eigen's product, at seconds of build time each, so other
/// operands are copied. That is small beside the product's arithmetic.
template <class T>
Eigen::Ref<const Dense<T>> by_columns(const BlasArray& array, Dense<T>& copy) {
  if (array.layout == Layout::col_major && !array.conjugated) return stored<T>(array);
  copy = stored<T>(array);
  if (array.layout == Layout::row_major) copy.transposeInPlace();
  if (array.conjugated) copy = copy.conjugate();
  return copy;
}

template <class T>
void multiply_dense(BlasArray left, BlasArray right, const BlasArray& out, T alpha, T beta) {
  if (out.layout == Layout::row_major) left = std::exchange(right, left.transposed()).transposed();
  Dense<T> left_copy;
  Dense<T> right_copy;
  auto result = stored<T>(out);
  if (beta == T{}) result.setZero();
  if (beta != T{} && beta != T{1}) result *= beta;
  result.noalias() += alpha * by_columns(left, left_copy) * by_columns(right, right_copy);
}

template <class T>
void multiply_sparse(const VendorSparse& left, const BlasArray& right, const BlasArray& out, T alpha,
                     T beta) {
  const auto at = [](const BlasArray& array, Index row, Index col) -> T& {
    return static_cast<T*>(
        array.data)[array.layout == Layout::row_major ? row * array.stride + col : col * array.stride + row];
  };
  const CsrValues values{left.values, nullptr, left.conjugated};
  for (Index col = 0; col < out.cols; ++col) {
    for (Index row = 0; row < out.rows; ++row)
      at(out, row, col) = beta == T{} ? T{} : beta * at(out, row, col);
    for (Index row = 0; row < left.csr.rows; ++row) {
      for (Index entry = left.csr.offsets[row]; entry < left.csr.offsets[row + 1]; ++entry) {
        const Position element =
            left.transposed ? Position{left.csr.columns[entry], row} : Position{row, left.csr.columns[entry]};
        at(out, element.row, col) = multiply_add(alpha * values.load<T>(entry), at(right, element.col, col),
                                                 at(out, element.row, col));
      }
    }
  }
}

}  // namespace

Task CpuProducts::vendor_product(const VendorProduct& product) {
  return counted([=] {
    dispatch(product.dtype, [&]<class T>(T) {
      using Standard = TypeFor<dtype_of<T>>;
      if (const auto* sparse = std::get_if<VendorSparse>(&product.left)) {
        multiply_sparse(*sparse, product.right, product.out, convert<T>(product.alpha),
                        convert<T>(product.beta));
      } else {
        multiply_dense(std::get<BlasArray>(product.left), product.right, product.out,
                       convert<Standard>(product.alpha), convert<Standard>(product.beta));
      }
    });
  });
}

Task CpuProducts::sampled_product(const SampledProduct& product) {
  return counted([=] {
    dispatch(product.dtype, [&]<class T>(T) {
#pragma omp parallel for schedule(dynamic, 64)
      for (Index row = 0; row < product.csr.rows; ++row) {
        for (Index entry = product.csr.offsets[row]; entry < product.csr.offsets[row + 1]; ++entry) {
          T sum{};
          for (Index k = 0; k < product.depth; ++k)
            sum = multiply_add(product.left.load<T>({row, k}),
                               product.right.load<T>({product.csr.columns[entry], k}), sum);
          product.finish(entry, sum);
        }
      }
    });
  });
}

}  // namespace lacuna::detail
