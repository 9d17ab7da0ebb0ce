#pragma once

#include "lacuna/solve/methods.hpp"
#include "solve/direct/scaled_factors.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {

enum class Factoring : std::uint8_t { none, lu, ldlt, cholesky };

struct FactorRequest {
  Factoring factoring = Factoring::none;  // With none it is LU, or LDLT where that saves time.
  bool is_repeatable = false;
  bool stays_on_host = false;
  bool regularizes = false;
  bool keeps_units = false;    // It is regularised at once, and without balancing.
  bool is_refined = false;     // The caller measures each answer, and calls rescale() if one is poor.
  bool needs_inertia = false;  // Then LU doesn't stand in for LDLT.
  const char* reason = "";     // Why solve(A, b) chose to factor, as the start of a description.
};

/// Tries ever stronger pivoting until the factors of a matrix pass their check.
class Factorisation {
 public:
  /// Throws SingularError or OutOfMemory. The matrix must be finite.
  Factorisation(SparsePtr matrix, const FactorRequest& options);

  /// x = inverse(A) * b, to the factors' accuracy. x is a vector or a block of any type and layout.
  void solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint);

  /// Goes on to stronger pivoting. If there is none, or it fails too, nothing changes.
  bool strengthen();

  /// Factors again if the scaling was chosen in haste, and returns whether it was.
  bool rescale();

  /// Regularised factors in the matrix's own units, made at the first call. Null if they would be much the
  /// same, or there are none.
  Factorisation* in_given_units();

  /// Frees the factors' workspace for other values. They are computed again if they are needed.
  void release() {
    factors_.release();
    in_given_units_.reset();
  }

  double log_determinant();
  Inertia inertia();
  bool regularizes() const { return options_.regularizes; }
  bool is_singular() const { return is_singular_; }
  const char* name() const;
  const std::string& describe() const { return description_; }

 private:
  std::vector<PivotingAttempt> planned_attempts() const;
  void factor_from(std::size_t first);
  ScaledFactors& factors();
  Index negative_pivots() { return factors().negative_pivots(); }

  SparsePtr matrix_;
  FactorRequest options_;
  Symmetry symmetry_;
  std::vector<PivotingAttempt> attempts_;
  std::size_t attempt_ = 0;    // The one that gave the factors.
  bool is_strongest_ = false;  // The stronger attempts have failed.
  bool needs_no_refinement_ = false;
  bool is_singular_ = false;  // And regularised.
  std::optional<Inertia> inertia_;
  ScaledFactors factors_;
  std::optional<std::unique_ptr<Factorisation>> in_given_units_;
  std::string description_;
};

}  // namespace lacuna::detail
