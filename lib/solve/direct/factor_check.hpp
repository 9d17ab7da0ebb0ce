#pragma once

#include "solve/direct/factors.hpp"

namespace lacuna::detail {

struct FactorCheck {
  /// From worst to best.
  enum class Finding : std::uint8_t { singular, unstable, sound };

  Finding finding = Finding::unstable;
  double condition = HUGE_VAL;       // An estimate.
  bool needs_no_refinement = false;  // Then the pivots give the determinant.
  bool is_regularised = false;       // The matrix may be singular.
};

/// Solves for a random right-hand side, and measures the residual with the scaled matrix. `precision` is that
/// of its entries. If the factors are `known_stable`, a large residual is blamed on the matrix and not on
/// them.
FactorCheck check_factors(Factors& factors, const SparsePtr& scaled, double precision, bool known_stable);

/// For a matrix that may be singular: whether the factors solve for a right-hand side that is in its range.
FactorCheck check_regularised_factors(Factors& factors, const SparsePtr& scaled, double shift);

}  // namespace lacuna::detail
