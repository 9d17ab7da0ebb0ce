#pragma once

#include "solve/direct/factors.hpp"

namespace lacuna::detail {

struct FactorCheck {
  /// From worst to best.
  enum class Finding : std::uint8_t { singular, unstable, sound };

  Finding finding = Finding::unstable;
  double condition = HUGE_VAL;       // An estimate.
  bool needs_no_refinement = false;  // Then the pivots give the determinant.
};

/// Tries the factors on the scaled matrix itself. `precision` is that of its entries. Factors that are
/// `known_stable` can only be sound, or show that the matrix is singular.
FactorCheck check_factors(Factors& factors, const SparsePtr& scaled, double precision, bool known_stable);

}  // namespace lacuna::detail
