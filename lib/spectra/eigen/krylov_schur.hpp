#pragma once

#include "spectra/basis.hpp"
#include "spectra/eigen/restarts.hpp"

namespace lacuna::detail {

/// Writes its second argument from its first.
using Multiply = std::function<void(const AnyVector&, AnyVector)>;

inline Multiply product_with(const AnyExpression& matrix) {
  return [matrix](const AnyVector& x, AnyVector y) { y = matrix * x; };
}

/// Stewart's restarted Arnoldi process. For a Hermitian operator, it is thick-restart Lanczos.
class KrylovSchur final : public RestartedProcess {
 public:
  KrylovSchur(Basis basis, bool is_hermitian, Multiply multiply);

  Index dimension() const override { return basis_.dimension(); }
  bool is_hermitian() const override { return is_hermitian_; }
  RitzValues grow(Index locked, Index size, const Score& score) override;
  void keep(Index count) override;
  void restart(Index count) override;
  void deflate(Index count) override;

  /// Starts again from this vector.
  void start_from(const AnyExpression& vector);
  void change_operator(Multiply multiply) { multiply_ = std::move(multiply); }

  /// Fills `into` with these vectors times the operator, which damps their rounding, made orthonormal.
  void purify(const Positions& positions, const Multiply& multiply, Basis& into) const;

  // These describe the last grow().
  const Basis& basis() const { return basis_; }
  const SchurForm& form() const { return form_; }
  /// For an operator that isn't Hermitian: the triangle's eigenvectors, and how sensitive each value is.
  const HostMatrix& eigenvectors() const { return eigenvectors_; }
  const Eigen::VectorXd& conditions() const { return conditions_; }

 private:
  Basis basis_;
  bool is_hermitian_;
  Multiply multiply_;
  HostMatrix projected_;  // H in Arnoldi's relation A * V(:, 1:m) = V(:, 1:m+1) * H.
  SchurForm form_;
  HostMatrix eigenvectors_;
  Eigen::VectorXd conditions_;
  Index kept_ = 0;
  Index locked_ = 0;
  Index deflated_ = 0;
};

/// A vector with an equal part along each column. Waits.
AnyExpression mixture_of(const DensePtr& columns);

}  // namespace lacuna::detail
