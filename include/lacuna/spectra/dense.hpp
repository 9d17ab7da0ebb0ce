#pragma once

#include "lacuna/spectra/eigenvalues.hpp"

// Whole decompositions of a dense matrix, computed in double precision by cuSOLVER, Eigen or LAPACK. They
// wait.
namespace lacuna {

template <ScalarType T, ScalarType Value = Real<T>>
struct DenseEigenpairs {
  Vector<Value> values;
  Matrix<T> vectors;
};

template <ScalarType T>
struct DenseQr {
  Matrix<T> q;
  Matrix<T> r;
};

template <ScalarType T>
struct DenseSvd {
  Matrix<T> left;
  Vector<Real<T>> values;
  Matrix<T> right;
};

namespace detail {

Spectrum dense_eigh(const DensePtr& matrix);
Spectrum dense_eig(const DensePtr& matrix);
Spectrum dense_svd(const DensePtr& matrix);
std::pair<DensePtr, DensePtr> dense_qr(const DensePtr& matrix);

}  // namespace detail

/// Of a Hermitian matrix. The values ascend, and the vectors are orthonormal columns.
template <MatrixExpression E, class Compiler = detail::ThisCompiler>
DenseEigenpairs<detail::ArithmeticOf<E>> eigh(const E& matrix) {
  using T = detail::ArithmeticOf<E>;
  const detail::Spectrum found = detail::with_value<Compiler>(matrix, detail::dense_eigh);
  return {detail::container_with<Vector<Real<T>>>(found.values),
          detail::container_with<Matrix<T>>(found.vectors)};
}

/// Of any square matrix. The values are complex, by falling magnitude, and each vector has a norm of 1.
template <MatrixExpression E, class Compiler = detail::ThisCompiler,
          class Z = std::complex<Real<typename E::value_type>>>
DenseEigenpairs<Z, Z> eig(const E& matrix) {
  const detail::Spectrum found = detail::with_value<Compiler>(matrix, detail::dense_eig);
  return {detail::container_with<Vector<Z>>(found.values), detail::container_with<Matrix<Z>>(found.vectors)};
}

/// q has min(rows, cols) orthonormal columns, and r is upper triangular.
template <MatrixExpression E, class Compiler = detail::ThisCompiler>
DenseQr<detail::ArithmeticOf<E>> qr(const E& matrix) {
  using T = detail::ArithmeticOf<E>;
  const auto [q, r] = detail::with_value<Compiler>(matrix, detail::dense_qr);
  return {detail::container_with<Matrix<T>>(q), detail::container_with<Matrix<T>>(r)};
}

/// The matrix is left * diagonal_matrix(values) * adjoint(right), with min(rows, cols) descending values.
template <MatrixExpression E, class Compiler = detail::ThisCompiler>
DenseSvd<detail::ArithmeticOf<E>> svd(const E& matrix) {
  using T = detail::ArithmeticOf<E>;
  const detail::Spectrum found = detail::with_value<Compiler>(matrix, detail::dense_svd);
  return {detail::container_with<Matrix<T>>(found.left),
          detail::container_with<Vector<Real<T>>>(found.values),
          detail::container_with<Matrix<T>>(found.vectors)};
}

}  // namespace lacuna
