#pragma once

#include "spectra/columns.hpp"
#include "spectra/eigen/monitor.hpp"

namespace lacuna::detail {

/// The singular triplets of a matrix with no more columns than rows.
struct SingularProblem {
  /// Sets the result to the best triplets that the orthonormal columns span, and gives their true residuals.
  /// What lies along the `known` vectors, which include those, is the rounding of larger values.
  Residuals confirm(const DensePtr& left, const DensePtr& right, const AnyExpression& known_left,
                    const AnyExpression& known_right);

  /// The least 1-norm that isn't 0. Waits.
  double least_row_or_column_norm();

  GivenMatrix a;
  GivenMatrix adjoint;
  Monitor& monitor;
  DensePtr start = {};  // Right vectors, if the user gave any.
  bool takes_whole_space = false;
  Spectrum result = {};
};

// The methods. Each leaves a confirmed result in the problem, or throws ConvergenceError or SingularError.

void golub_kahan(SingularProblem& problem, Which which);

/// For the smallest values. It factors a matrix that has the rows and the columns as its unknowns.
void invert_augmented(SingularProblem& problem);

}  // namespace lacuna::detail
