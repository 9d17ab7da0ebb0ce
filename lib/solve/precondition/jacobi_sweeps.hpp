#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// Jacobi's iteration on a system whose diagonal, or diagonal blocks, are the identity.
class JacobiSweeps {
 public:
  JacobiSweeps(const LinearSystem& decoupled, int count, double weight)
      : matrix_(decoupled.iterated_product("", true)),
        count_(count),
        weight_(weight),
        spare_(unset_vector(decoupled.dtype(), decoupled.rows())) {}

  /// Improves x, which must be another vector than b. The count is even.
  void run(AnyVector& x, const AnyVector& b) {
    for (int sweep = 0; sweep < count_; sweep += 2) {
      spare_ = weight_ * b - weight_ * (matrix_ * x) + x;
      x = weight_ * b - weight_ * (matrix_ * spare_) + spare_;
    }
  }

  /// The adjoint of that map: from the result's vector in x, to the guess's in x and the right-hand side's in
  /// b.
  void run_adjoint(AnyVector& x, AnyVector& b) {
    b = 0;
    for (int sweep = 0; sweep < count_; ++sweep) {
      b += weight_ * x;
      x -= weight_ * (spare_ = adjoint(matrix_) * x);
    }
  }

  void refresh(const SystemPtr& decoupled) { matrix_->refresh(decoupled); }

 private:
  OperatorPtr matrix_;
  int count_;
  double weight_;
  AnyVector spare_;
};

/// A few such sweeps as a preconditioner, which saves most of a Krylov method's work on vectors.
OperatorPtr jacobi_sweeps_operator(const LinearSystem& system);

}  // namespace lacuna::detail
