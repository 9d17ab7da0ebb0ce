#pragma once

#include "dynamic/vectors.hpp"
#include "storage/sparse.hpp"

// What a factoriser is given and returns. The matrix is scaled and in double precision, and its factors are
// always checked afterwards.
namespace lacuna::detail {

enum class Symmetry : std::uint8_t { none, complex_symmetric, hermitian, definite };

enum class Pivoting : std::uint8_t {
  diagonal,   // It keeps the symmetry, and the predicted fill.
  matched,    // Large entries are first moved to the diagonal.
  threshold,  // A pivot is on the diagonal unless that entry is far smaller than the column's largest.
  partial     // A pivot is the column's largest entry.
};

/// In a matrix whose rows have a norm of about 1. It is also cuDSS's default.
inline constexpr double tiny_pivot = 1e-13;

/// It must exceed the rounding of a right-hand side, which would otherwise give huge null vectors.
inline double regularising_shift(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-6 : tiny_pivot; }

struct FactorJob {
  SparsePtr matrix;
  Symmetry symmetry;
  Pivoting pivoting;
  bool is_repeatable = false;
  bool replaces_pivots = false;  // For the last attempt, which then carries on past a tiny one.
  bool analyses_anew = false;    // It doesn't reuse a matching that was found for other values.
};

class Factors {
 public:
  virtual ~Factors() = default;

  /// Both have the matrix's type, and are packed by columns. They don't overlap.
  virtual void solve(const DenseState& b, const DenseState& x, bool is_adjoint) = 0;
  virtual double log_determinant() = 0;

  /// For a variant with Symmetry::hermitian.
  virtual Index negative_pivots() { throw std::logic_error("these factors have no inertia"); }

  /// Which library factored it, and where.
  std::string description;

  bool has_perturbed_pivots = false;  // Tiny ones were replaced, so these are the factors of a nearby matrix.
  bool reuses_matching = false;       // It was found for other values, and may not suit these.
};

using FactorsPtr = std::unique_ptr<Factors>;

[[noreturn]] inline void refuse_to_factor(const std::string& cause) {
  throw SingularError("solve: the matrix " + cause, 0);
}
[[noreturn]] inline void refuse_indefinite() {
  refuse_to_factor("isn't positive definite, as cholesky() needs; try ldlt() or minres()");
}

/// Such a matrix is factored as a dense one, since its factors would be nearly full anyway.
inline bool is_nearly_full(const SparseState& matrix) {
  return matrix.rows >= 32 && 8 * matrix.values->rows >= matrix.rows * matrix.rows;
}

inline DensePtr unset_columns(DType dtype, Index rows, Index cols) {
  return dense_allocated(current_device(), dtype, rows, cols, Layout::col_major);
}

inline DensePtr dense_copy(const SparsePtr& matrix) {
  DensePtr copy = unset_columns(matrix->dtype(), matrix->rows, matrix->cols);
  assign_to(copy, matrix);
  return copy;
}

inline double log_of_product(const AnyExpression& pivots) { return reduced(ReduceOp::sum, log(abs(pivots))); }

}  // namespace lacuna::detail
