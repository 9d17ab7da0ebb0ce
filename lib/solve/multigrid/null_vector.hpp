#pragma once

#include "solve/system/linear_system.hpp"

// Looks for a positive vector that a matrix takes nearly to 0. The constant is one in natural units, but not
// once the unknowns have been scaled. All of this waits.
namespace lacuna::detail {

class NullVectorSearch {
 public:
  /// `matrix` is the system's, or its transpose. `inverses` are those of the diagonal entries, or 0 for an
  /// empty row.
  NullVectorSearch(const LinearSystem& system, AnyExpression matrix, const AnyVector& inverses,
                   bool is_hermitian)
      : system_(system), matrix_(std::move(matrix)), inverses_(inverses), is_hermitian_(is_hermitian) {}

  struct Found {
    AnyVector vector;
    bool is_relaxed;  // Then it is right only nearby, so each coarse level must relax its own.
  };

  /// `other`, or a relaxed vector, if that is much nearer to null than `usual`.
  std::optional<Found> better_than(const AnyVector& usual, const AnyExpression& other) const;

  /// After Jacobi's sweeps that keep it positive (Brezina and others, 2004).
  AnyVector relaxed(const AnyVector& start, int sweeps) const;

 private:
  AnyExpression shares_of(const AnyVector& vector) const;
  double mean(const AnyExpression& shares) const;

  const LinearSystem& system_;
  AnyExpression matrix_;
  AnyVector inverses_;
  bool is_hermitian_;
};

/// Units of the unknowns in which a constant is much nearer to null than in the given ones, or else null.
DensePtr natural_units(const LinearSystem& system);

}  // namespace lacuna::detail
