#pragma once

#include "solve/system/linear_system.hpp"

// Looks for a positive vector that a matrix takes nearly to 0. The constant is one in natural units, but not
// once the unknowns have been scaled. All of this waits.
namespace lacuna::detail {

class NullVectorSearch {
 public:
  /// `inverses` are those of the diagonal entries, or 0 for an empty row.
  NullVectorSearch(const InnerProduct& inner, AnyExpression matrix, const AnyVector& inverses)
      : inner_(inner), matrix_(std::move(matrix)), inverses_(inverses) {}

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

  const InnerProduct& inner_;
  AnyExpression matrix_;
  AnyVector inverses_;
};

}  // namespace lacuna::detail
