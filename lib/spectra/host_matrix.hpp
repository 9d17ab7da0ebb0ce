#pragma once

#include <Eigen/Core>

#include "dynamic/vectors.hpp"

// The small dense problems that iterations project onto, which Eigen solves on the host. They are held as
// complex numbers, and real data gives real results.
namespace lacuna::detail {

using HostMatrix = Eigen::MatrixXcd;

/// Waits.
HostMatrix downloaded(const DensePtr& array);
HostMatrix downloaded(const AnyExpression& value, Index rows, Index cols);
/// A real type takes the real parts.
DensePtr uploaded(const HostMatrix& values, DType dtype);
inline AnyExpression as_matrix(const DensePtr& array) { return {Kind::matrix, array}; }
inline AnyExpression as_operand(const HostMatrix& values, DType dtype) {
  return as_matrix(uploaded(values, dtype));
}

/// Eigenpairs, or with `left` singular triplets.
struct HostSpectrum {
  Eigen::VectorXd values;
  HostMatrix vectors;
  HostMatrix left = {};
};

/// Reads the upper triangle. The values ascend.
HostSpectrum host_eigh(const HostMatrix& matrix);
/// The values descend.
HostSpectrum host_svd(const HostMatrix& matrix);
std::pair<HostMatrix, HostMatrix> host_qr(const HostMatrix& matrix);

/// The matrix is vectors * triangle * adjoint(vectors).
struct SchurForm {
  HostMatrix triangle;
  HostMatrix vectors;
};

using Score = std::function<double(std::complex<double>)>;

/// With the eigenvalues by falling score. A Hermitian matrix is given by its upper triangle.
SchurForm sorted_schur(const HostMatrix& matrix, bool is_hermitian, const Score& score);

/// In the order of the diagonal, each with a norm of 1. Entries up to `rounding` are noise.
HostMatrix eigenvectors_of_triangle(const HostMatrix& triangle, double rounding);

}  // namespace lacuna::detail
