#include "spectra/eigen/krylov_schur.hpp"

namespace lacuna::detail {

KrylovSchur::KrylovSchur(Basis basis, bool is_hermitian, Multiply multiply)
    : basis_(std::move(basis)), is_hermitian_(is_hermitian), multiply_(std::move(multiply)) {
  basis_.draw(0);
}

RitzValues KrylovSchur::grow(Index locked, Index size, const Score& score) {
  const Index active = size - locked;
  locked_ = locked;
  basis_.reserve(size + 1);
  projected_.conservativeResizeLike(HostMatrix::Zero(size + 1, size));
  projected_.bottomLeftCorner(active + 1, locked).setZero();
  for (Index j = kept_; j < size; ++j) {
    multiply_(basis_.column(j), basis_.column(j + 1));
    projected_.col(j).head(j + 2) = basis_.orthonormalise(j + 1, is_hermitian_ ? 2 : j + 1);
  }
  form_ = {projected_.topRows(size), HostMatrix::Identity(size, size)};
  if (active > 0) {
    const SchurForm rest =
        sorted_schur(projected_.block(locked, locked, active, active), is_hermitian_, score);
    form_.vectors.bottomRightCorner(active, active) = rest.vectors;
    form_.triangle.bottomRightCorner(active, active) = rest.triangle;
    form_.triangle.topRightCorner(locked, active) *= rest.vectors;
  }
  const Eigen::RowVectorXcd couplings = projected_.row(size) * form_.vectors;
  RitzValues ritz{form_.triangle.diagonal(), couplings.cwiseAbs().transpose()};
  if (is_hermitian_) return ritz;

  const Index plain = size - deflated_;
  const double rounding =
      plain > 0 ? 1e-13 * form_.triangle.bottomRightCorner(plain, plain).cwiseAbs().maxCoeff() : 0;
  eigenvectors_ = eigenvectors_of_triangle(form_.triangle, rounding);
  const HostMatrix left = eigenvectors_of_triangle(form_.triangle.transpose().reverse(), rounding);
  conditions_ = eigenvectors_.diagonal().cwiseProduct(left.diagonal().reverse()).cwiseAbs().cwiseInverse();
  // A value's error is its residual times its condition number, until that residual is only rounding.
  ritz.residuals = ritz.residuals.cwiseMax((couplings * eigenvectors_).cwiseAbs().transpose())
                       .cwiseProduct(conditions_.cwiseMin(1e6));
  return ritz;
}

void KrylovSchur::keep(Index count) {
  const Index size = projected_.cols();
  const HostMatrix couplings = projected_.row(size) * form_.vectors.leftCols(count);
  basis_.rotate(form_.vectors.block(locked_, locked_, size - locked_, count - locked_), locked_);
  basis_.column(count) = basis_.column(size);
  projected_.setZero();
  projected_.topLeftCorner(count, count) = form_.triangle.topLeftCorner(count, count);
  projected_.row(count).head(count) = couplings;
  kept_ = count;
}

void KrylovSchur::restart(Index count) {
  projected_.bottomRows(projected_.rows() - count).setZero();
  basis_.draw(count);
  kept_ = count;
}

void KrylovSchur::deflate(Index count) {
  const AnyVector image = unset_vector(basis_.dtype(), basis_.rows());
  for (int round = 0; round < 2; ++round) {
    for (Index j = deflated_; j < count; ++j) {
      multiply_(basis_.column(j), image);
      basis_.column(j) = image / projected_(j, j);
      basis_.orthonormalise(j, 0);
    }
  }
  basis_.deflate(deflated_ = count);
  restart(count);
}

void KrylovSchur::start_from(const AnyExpression& vector) {
  basis_.column(0) = vector;
  basis_.orthonormalise(0, 0);
  projected_.setZero();
  kept_ = 0;
}

void KrylovSchur::purify(const Positions& positions, const Multiply& multiply, Basis& into) const {
  for (Index j = 0; j < std::ssize(positions); ++j) {
    multiply(basis_.column(positions[j]), into.column(j));
    // Dividing keeps the vector's phase.
    if (const std::complex<double> value = form_.triangle(positions[j], positions[j]); value != 0.0)
      into.column(j) = into.column(j) / value;
    into.orthonormalise(j, 0);
  }
}

AnyExpression mixture_of(const DensePtr& columns) {
  const Eigen::ArrayXd norms = column_norms(as_matrix(columns), columns->cols);
  const Eigen::VectorXd weights = (norms > 0).select(norms.inverse(), 0);
  return as_matrix(columns) * AnyVector(uploaded(weights, columns->dtype));
}

}  // namespace lacuna::detail
