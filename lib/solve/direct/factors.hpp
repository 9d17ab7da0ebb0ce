#pragma once

#include "dynamic/vectors.hpp"
#include "storage/sparse.hpp"

// The factorisers. They take a scaled matrix in double precision, and nothing that they return is trusted.
namespace lacuna::detail {

enum class Symmetry : std::uint8_t { none, complex_symmetric, hermitian, definite };

enum class Pivoting : std::uint8_t {
  diagonal,  // It keeps the symmetry, and the predicted fill.
  matched,   // Large entries are first moved to the diagonal.
  partial
};

struct FactorJob {
  SparsePtr matrix;
  Symmetry symmetry;
  Pivoting pivoting;
  bool is_repeatable = false;
  bool analyses_anew = false;
};

class Factors {
 public:
  virtual ~Factors() = default;

  /// Both have the matrix's type, and are packed by columns. They don't overlap.
  virtual void solve(const DenseState& b, const DenseState& x, bool is_adjoint) = 0;
  virtual double log_determinant() = 0;

  /// Who factored it, and where.
  std::string description;

  bool has_replaced_pivots = false;
  bool was_matched_earlier = false;  // For other values.
};

using FactorsPtr = std::unique_ptr<Factors>;

/// Gives null if it meets a pivot of 0, or for a definite matrix one that isn't positive.
using Factoriser = FactorsPtr (*)(const FactorJob&);

FactorsPtr host_factors(const FactorJob& job);
FactorsPtr host_dense_factors(const FactorJob& job);
FactorsPtr cudss_factors(const FactorJob& job);
FactorsPtr cusolver_factors(const FactorJob& job);

/// Such a matrix's factors would be nearly full anyway.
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

inline double log_of_product(const AnyExpression& pivots) {
  return reduced(ReduceOp::sum, {Op::log, {abs_of(pivots)}});
}

}  // namespace lacuna::detail
