#pragma once

#include "solve/direct/factorisation.hpp"
#include "spectra/eigen/pencil.hpp"
#include "spectra/eigen/restarts.hpp"

// The solves inside the eigensolvers. None judges its own answer, since each pair is confirmed in the end.
namespace lacuna::detail {

/// Throws SingularError or OutOfMemory.
OperatorPtr factored_inverse(const SparsePtr& matrix, Factoring factoring, int least_refinements = 0);

/// By CG if the matrix `is_definite`, and otherwise by GMRES.
OperatorPtr iterated_inverse(const GivenMatrix& matrix, bool is_definite);

/// Whether factors are worth waiting for, when the alternative may be no answer.
bool can_be_factored(const SparsePtr& matrix, double most_seconds = 60);

/// The inverse of K - shift * M. Times M, it has the values 1 / (value - shift).
struct ShiftedInverse {
  SpectralTransform transform() const;

  OperatorPtr inverse;
  std::complex<double> shift;
  double rounding;  // The rounding error of the value that is nearest to the shift.
};

/// Where to look for a shift whose matrix has factors, and isn't singular to working precision.
struct ShiftSearch {
  std::complex<double> target;
  Factoring factoring;  // With Cholesky, the shift must be outside the spectrum.
  double direction = -1;
  double offset = 0;  // The first that is tried.
  double most_offset = HUGE_VAL;
};

/// Tries ever larger offsets from the target. Throws SingularError if none will do.
ShiftedInverse inverse_beside(const Pencil& pencil, const ShiftSearch& search);

/// Static condensation: unknowns whose inertia doesn't count follow the others, by K's own rows.
class Condensation {
 public:
  /// `dropped` is 1 for each such unknown, and otherwise 0.
  Condensation(SparsePtr stiffness, const AnyExpression& dropped);

  /// Fills in the dropped unknowns of a vector that is 0 there. It factors when it is first used.
  AnyExpression extended(const AnyVector& x);

  AnyVector kept;
  Index dimension;

 private:
  SparsePtr stiffness_;
  OperatorPtr inverse_;
};

}  // namespace lacuna::detail
