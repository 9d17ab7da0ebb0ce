#pragma once

#include "spectra/eigen/definiteness.hpp"
#include "spectra/eigen/inverses.hpp"

namespace lacuna::detail {

/// A Hermitian pencil, with an inner product in which its vectors are orthogonal.
class HermitianProblem : public Pencil {
 public:
  /// Throws Error if neither matrix, nor their sum, gives such an inner product.
  HermitianProblem(GivenMatrix stiffness, std::optional<GivenMatrix> mass, Monitor& watcher);

  DensePtr block(Index cols) const {
    return dense_allocated(current_device(), k.dtype, k.rows, cols, Layout::row_major);
  }
  /// Its random directions leave out the massless unknowns.
  Basis basis(Index capacity) const;
  /// Applies the inverse of M, with a 1 for each massless unknown.
  OperatorPtr mass_inverse() const;
  bool has_definite_mass() const { return mass_kind.is == Definiteness::Is::definite && !massless; }

  /// Sets the result to the best pairs that these orthonormal vectors span, and gives their true residuals.
  Residuals confirm(const AnyExpression& vectors);

  Definiteness mass_kind{Definiteness::Is::definite};  // Without the massless unknowns.
  std::optional<Condensation> massless;  // Where M has rows of zeros, and is definite otherwise.
  Spectrum result;

 private:
  GivenMatrix filled_mass() const;

  std::optional<AnyExpression> metric_;
};

// The methods. Each leaves a confirmed result in the problem, or throws ConvergenceError or SingularError.

void lanczos(HermitianProblem& problem, Which which, double shift);

void shift_and_invert(HermitianProblem& problem, double shift);

/// For the smallest or largest values, with a shift that Cholesky factors prove to be beyond them. With
/// `expects_definite`, it looks no further than a little below 0.
void invert_at_edge(HermitianProblem& problem, Which which, bool expects_definite);

/// The number of Ritz vectors that LOBPCG iterates on, to find `count`.
Index lobpcg_block_size(Index count);
/// With `needs_definite`, it returns false as soon as the matrix shows that it isn't.
bool lobpcg(HermitianProblem& problem, const OperatorPtr& preconditioner, const char* name,
            bool needs_definite);

}  // namespace lacuna::detail
