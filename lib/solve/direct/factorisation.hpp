#pragma once

#include "lacuna/solve/methods.hpp"
#include "solve/direct/factor_check.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/scaling.hpp"

namespace lacuna::detail {

enum class Factoring : std::uint8_t { none, lu, ldlt, cholesky };

struct FactorOptions {
  Factoring factoring = Factoring::none;  // With none it is LU, or LDLT where that saves time.
  bool is_repeatable = false;
  bool stays_on_host = false;
  const char* reason = "";  // Why solve(A, b) chose to factor, as the start of a description.
};

/// Scales a matrix, and tries ever stronger pivoting until factors pass their check.
class Factorisation {
 public:
  /// Throws SingularError or OutOfMemory. The matrix must be finite.
  Factorisation(SparsePtr matrix, const FactorOptions& options);

  /// x = inverse(A) * b, to the factors' accuracy. x is a vector or a block of any type and layout.
  void solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint);

  /// Goes on to stronger pivoting. If there is none, or it fails too, nothing changes.
  bool strengthen();

  /// Frees the factors' workspace for other values. They are computed again if they are needed.
  void release() { factors_.reset(); }

  double log_determinant();
  const char* name() const;
  const std::string& describe() const { return description_; }

 private:
  /// One way to factor.
  struct PivotingAttempt {
    Factoriser factoriser;
    Pivoting pivoting;
    Symmetry symmetry;
    bool analyses_anew = false;
  };

  void list_attempts();
  void climb(std::size_t first);
  FactorCheck try_attempt(std::size_t number);
  FactorCheck try_scaling(std::size_t number, const AnyVector& units);
  AnyVector units_of_solutions();
  void require_room(const PivotingAttempt& attempt, bool follows_failure) const;
  Factors& factors();

  SparsePtr matrix_;
  FactorOptions options_;
  Symmetry symmetry_;
  std::vector<PivotingAttempt> attempts_;
  std::size_t attempt_ = 0;  // That gave the factors.
  bool is_strongest_ = false;
  bool needs_no_refinement_ = false;
  bool met_zero_pivot_ = false;
  std::optional<Scales> scales_;  // Assigning would write its vectors.
  FactorsPtr factors_;
  std::string description_;
};

/// Whether sparse matrices on the current device can be factored there. It loads cuDSS.
bool has_gpu_factoriser();

/// Whether factoring is estimated to take at most this long, the estimate's own ordering included.
bool factors_within(const SparsePtr& matrix, double seconds, bool on_host);

}  // namespace lacuna::detail
