#pragma once

#include "solve/structure/subset.hpp"

// The blocks of a saddle point [K C; B E], and what decides how to precondition it. D is the diagonal of K.
// All of this waits.
namespace lacuna::detail {

/// A constraint on constraints alone, such as one on the mean pressure, counts among the primal unknowns.
struct Splitting {
  Splitting(const LinearSystem& system, const AnyVector& mask);

  std::optional<AnyVector> outer;  // A mask of those, if there are any.
  Subset constraints;
  Subset primal;
};

/// It refers to the splitting.
class SaddleBlocks {
 public:
  /// Throws SingularError if D, or the diagonal of E - B * inverse(D) * C, has a 0.
  SaddleBlocks(const SystemPtr& system, const Splitting& splitting);

  SystemPtr k() const { return block_of(*a, splitting_.primal, &splitting_.primal); }

  /// The Schur complement, with this multiple of D in place of K.
  SystemPtr schur_with(double multiple) const;

  /// Whether that has at most a few times the entries of the whole matrix.
  bool has_sparse_schur() const;

  /// Whether many unknowns take part in several constraints, as velocities do in a divergence.
  bool overlap() const;

  /// A mask of the constraints with at most this many entries in B, and in C.
  AnyVector rows_within(Index length) const;

  SystemPtr a;  // The outer constraints are decoupled in it.
  SystemPtr b;
  SystemPtr c;
  AnyVector inverses;  // Of D.
  AnyVector e;         // The diagonal of E.
  AnyVector updates;   // The diagonal of -B * inverse(D) * C.

 private:
  const Splitting& splitting_;
};

/// Whether Jacobi's preconditioner leaves K well conditioned.
bool is_like_its_diagonal(LinearSystem& k, const AnyVector& inverses);

/// An estimate for inverse(D) * K, from above.
double smallest_eigenvalue(LinearSystem& k, const AnyVector& inverses, const OperatorPtr& cycle);

}  // namespace lacuna::detail
