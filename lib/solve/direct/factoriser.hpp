#pragma once

#include <array>
#include <span>

#include "solve/direct/factors.hpp"

namespace lacuna::detail {

/// With Symmetry::none it is LU, with Symmetry::definite Cholesky, and otherwise LDLT.
struct FactorVariant {
  Pivoting pivoting;
  Symmetry symmetry;

  bool operator==(const FactorVariant&) const = default;
};

/// What the estimates of time and memory are made from. A dense factoriser gives only the first.
struct FactorCosts {
  double operations_per_second;
  double seconds_per_entry = 0;               // Of the matrix. Most of it is spent on ordering.
  double solve_seconds_per_entry = 0;         // Of one triangular factor, for a refined solve.
  double slowdown_without_order = 1;          // If the pivots can't come from the diagonal.
  double index_bytes = 0;                     // For each entry of one triangular factor.
  double most_operations = HUGE_VAL;          // A matrix that needs more is refused.
  double most_operations_per_row = HUGE_VAL;  // A matrix that needs more goes to the next factoriser.
};

/// What a factoriser needs and offers. Nothing outside its own file asks which one it is.
struct Factoriser {
  /// Gives null if it meets a pivot of 0, or for a definite matrix one that isn't positive.
  FactorsPtr (*factor)(const FactorJob&);
  bool is_on_host;
  bool is_dense;
  std::span<const FactorVariant> variants;  // From the fastest to the most stable.
  FactorCosts costs;
  bool (*is_available)() = [] { return true; };  // For the current device.
  std::string (*how_to_install)() = nullptr;
  bool falls_back_to_host = false;      // If it fails or has no room, or its factors are unstable.
  bool needs_balanced_columns = false;  // Badly scaled columns would make it slow.
};

extern const Factoriser cudss_factoriser, cusolver_factoriser, simplicial_factoriser, multifrontal_factoriser,
    host_dense_factoriser;

/// In order of preference.
inline constexpr std::array all_factorisers{&cudss_factoriser, &cusolver_factoriser, &simplicial_factoriser,
                                            &multifrontal_factoriser, &host_dense_factoriser};

}  // namespace lacuna::detail
