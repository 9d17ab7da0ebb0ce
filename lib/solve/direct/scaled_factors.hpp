#pragma once

#include "solve/direct/attempts.hpp"
#include "solve/direct/factor_check.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {

/// The factors of a matrix whose rows and columns have been scaled, and those scales.
class ScaledFactors {
 public:
  ScaledFactors(SparsePtr matrix, bool is_repeatable)
      : matrix_(std::move(matrix)), is_repeatable_(is_repeatable) {}

  /// Factors the matrix, in several scalings if the first does badly. The last attempt counts as stable.
  /// Throws SingularError if Cholesky meets a pivot that isn't positive.
  FactorCheck factor(const PivotingAttempt& attempt, bool is_last);

  /// These are for the unscaled matrix, and need factors.
  void solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint);
  double log_determinant();

  /// Null if there are none.
  const Factors* get() const { return factors_.get(); }
  void release() { factors_.reset(); }
  bool met_zero_pivot() const { return met_zero_pivot_; }

 private:
  FactorCheck try_scaling(const PivotingAttempt& attempt, bool is_last, const AnyVector& units);
  AnyVector units_of_solutions();

  SparsePtr matrix_;
  bool is_repeatable_;
  bool met_zero_pivot_ = false;
  std::optional<Scales>
      scales_;  // It is replaced with emplace(), since assigning would write into its vectors.
  FactorsPtr factors_;
};

}  // namespace lacuna::detail
