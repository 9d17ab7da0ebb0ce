#pragma once

#include "solve/system/abilities.hpp"
#include "solve/system/linear_system.hpp"

// Signs that a matrix has parts of very different stiffness, so that a small residual may hide a large error.
// A row's "share" is a magnitude over the row's 1-norm. All of these wait.
namespace lacuna::detail {

// A row whose sum is off by this share of its norm changes a constant's energy by about the square of it,
// which is below multigrid's noise. Single-precision values pass.
inline constexpr double negligible_share = 5e-7;

inline AnyExpression one_where_at_most(const AnyExpression& value, double bound) {
  return where(value <= bound, 1.0, 0.0);
}

/// It is 0 in the rows of a diagonally dominant M-matrix. The energy of such a matrix is a sum of squared
/// differences, so every error that leaves almost no residual is locally constant, whatever the contrast.
inline AnyExpression m_matrix_misfit(const AnyExpression& sum_shares, const AnyExpression& diagonal_shares) {
  return abs(sum_shares - (2.0 * diagonal_shares - 1.0));
}

/// The diagonal is over half of each row by a margin that bounds the inverse of the scaled matrix by 1000.
inline constexpr double dominant_share = 0.5005;

/// Whether the rows differ greatly in norm, or some region is weakly linked. `weights` are the inverses of
/// the rows' 1-norms, or 0 for a row that is to be left out.
bool has_high_contrast(const LinearSystem& system, const AnyVector& weights);

/// Such a matrix is plainly singular.
bool rows_add_up_to_zero(const LinearSystem& system);

/// Whether an iteration's answer needs refinement to be trusted, given what its preconditioner shows of the
/// error.
bool may_hide_errors(const OperatorPtr& product, const InnerProduct& inner, Coverage coverage);

}  // namespace lacuna::detail
