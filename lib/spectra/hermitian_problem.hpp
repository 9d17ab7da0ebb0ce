#pragma once

#include "spectra/given_matrix.hpp"
#include "spectra/monitor.hpp"

namespace lacuna::detail {

/// K v = value * M v, where M is the identity if there is none.
class HermitianProblem {
 public:
  HermitianProblem(GivenMatrix stiffness, std::optional<GivenMatrix> mass, Monitor& watcher);

  AnyExpression times_mass(const AnyExpression& x) const { return m ? m->product() * x : x; }
  DensePtr block(Index cols) const {
    return dense_allocated(current_device(), k.dtype, k.rows, cols, Layout::row_major);
  }

  /// Writes K x - M x values to `out`, given both products, and measures the wanted columns. Waits.
  Residuals measure(const DensePtr& x, const DensePtr& kx, const DensePtr& mx, const Eigen::VectorXd& values,
                    const DensePtr& out) const;

  /// Sets the result to the best pairs that these orthonormal vectors span, and gives their true residuals.
  Residuals confirm(const AnyExpression& vectors);

  GivenMatrix k;
  std::optional<GivenMatrix> m;
  Monitor& monitor;
  AnyVector row_sizes;  // Of K, none of them 0. Rounding in a row of a product is relative to its own.
  double least_row_size = 1;
  Spectrum result;
};

// The methods. Each leaves a confirmed result in the problem, or throws ConvergenceError.

void lanczos(HermitianProblem& problem, Which which, double shift);

/// With `wants_smallest`, it throws unless the matrix is positive semidefinite.
void shift_and_invert(HermitianProblem& problem, double shift, bool wants_smallest);

/// The number of vectors that it works on.
Index lobpcg_block_size(Index count);
/// `is_tentative` makes it return false soon, if the matrix is indefinite or the preconditioner weak.
bool lobpcg(HermitianProblem& problem, const OperatorPtr& preconditioner, bool is_tentative);

}  // namespace lacuna::detail
