#pragma once

#include <Eigen/Core>

#include "solve/real_vectors.hpp"

// The small dense problems that iterations project onto, which Eigen solves on the host. They are held as
// complex numbers, and real data gives real results.
namespace lacuna::detail {

using Small = Eigen::MatrixXcd;

/// Waits.
Small downloaded(const DensePtr& array);
Small downloaded(const AnyExpression& value, Index rows, Index cols);
/// A real type takes the real parts.
DensePtr uploaded(const Small& values, DType dtype);
inline AnyExpression as_matrix(const DensePtr& array) { return {Kind::matrix, array}; }
inline AnyExpression as_operand(const Small& values, DType dtype) {
  return as_matrix(uploaded(values, dtype));
}

/// Without `left`, they are eigenvalues.
struct SmallSpectrum {
  Eigen::VectorXd values;
  Small vectors;
  Small left = {};
};

/// Reads the upper triangle. The values ascend.
SmallSpectrum small_eigh(const Small& matrix);
/// The values descend.
SmallSpectrum small_svd(const Small& matrix);
std::pair<Small, Small> small_qr(const Small& matrix);

/// The matrix is vectors * triangle * adjoint(vectors).
struct SchurForm {
  Small triangle;
  Small vectors;
};

using Score = std::function<double(std::complex<double>)>;

/// With the eigenvalues by falling score. A Hermitian matrix is given by its upper triangle.
SchurForm sorted_schur(const Small& matrix, bool is_hermitian, const Score& score);

/// In the order of the diagonal, each with a norm of 1. Entries up to `rounding` are noise.
Small eigenvectors_of_triangle(const Small& triangle, double rounding);

}  // namespace lacuna::detail
