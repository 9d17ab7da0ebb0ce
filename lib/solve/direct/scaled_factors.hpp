#pragma once

#include "solve/direct/attempts.hpp"
#include "solve/direct/factor_check.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {

/// The factors of a matrix whose rows and columns have been scaled, and those scales.
class ScaledFactors {
 public:
  ScaledFactors(SparsePtr matrix, bool is_repeatable, bool regularizes, bool may_be_hasty)
      : matrix_(std::move(matrix)),
        is_repeatable_(is_repeatable),
        regularizes_(regularizes),
        may_be_hasty_(may_be_hasty) {}

  /// Factors the matrix, in several scalings if the first does badly. The last attempt counts as stable.
  /// Throws SingularError if Cholesky meets a pivot that isn't positive.
  FactorCheck factor(const PivotingAttempt& attempt, bool is_last);

  /// These are for the unscaled matrix, and need factors.
  void solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint);
  double log_determinant();
  Index negative_pivots() { return factors_->negative_pivots(); }

  /// Null if there are none.
  const Factors* get() const { return factors_.get(); }
  void release() { factors_.reset(); }
  /// They are sound, but another scaling might make them more accurate. The next ones won't be.
  bool is_hasty() const { return is_hasty_; }
  /// From now on the matrix is regularised in the units that it came in. False if it was already.
  bool keep_units() {
    is_singular_ = true;
    return !std::exchange(keeps_units_, true);
  }
  /// Whether that would make a difference.
  bool changes_units() const;
  bool met_zero_pivot() const { return met_zero_pivot_; }

 private:
  FactorCheck factor_unchanged(const PivotingAttempt& attempt, bool is_last);
  FactorCheck try_scaling(const PivotingAttempt& attempt, bool is_last, const AnyVector& units);
  /// For factors that found the matrix singular. It gives that check back unless others are sound.
  FactorCheck in_units_of_solutions(const PivotingAttempt& attempt, bool is_last, const FactorCheck& best);
  AnyVector units_of_solutions();

  SparsePtr matrix_;
  bool is_repeatable_;
  bool regularizes_;
  bool may_be_hasty_;  // The first factors may be.
  bool is_hasty_ = false;
  bool is_singular_ = false;  // As unchanged factors have shown.
  bool keeps_units_ = false;
  bool met_zero_pivot_ = false;
  std::optional<Scales>
      scales_;  // It is replaced with emplace(), since assigning would write into its vectors.
  FactorsPtr factors_;
};

/// In double precision, with rows of a norm near 1. It has the same inertia.
SparsePtr symmetrically_scaled(const SparsePtr& matrix);

}  // namespace lacuna::detail
