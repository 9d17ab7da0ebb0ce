#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/spectra/eigenvalues.hpp"

namespace lacuna::detail {

/// A user's matrix, expression or operator, for methods that work in double precision whatever its type.
struct GivenMatrix {
  /// An expression with a product is formed only if the method `wants_entries`. Throws Error if an entry
  /// isn't finite.
  GivenMatrix(const char* name, DType type, const SystemMatrix& system, bool wants_entries = false);

  /// Takes the rows and columns in another order.
  void renumber(const Selection& order);
  /// The same if that makes products faster, and then builds the best format.
  std::optional<Selection> prepare(bool may_renumber);

  AnyExpression product() const { return entries ? AnyExpression(entries) : AnyExpression(given); }
  GivenMatrix adjoint() const;

  /// Finds an operator's entries, from a product with each column of the identity.
  void form_entries(const char* name);
  /// The rows' 1-norms. An operator's are estimated from a few products, which also show its true `epsilon`.
  /// Waits.
  AnyVector find_row_norms();

  /// An operator is tested with a pair of products. Waits.
  bool is_hermitian() const;

  DType dtype;
  Index rows;
  Index cols;
  double epsilon;     // The relative rounding error of a product.
  SparsePtr entries;  // If there are none, the operator is used.
  OperatorPtr given;
};

void require_square(const char* name, const GivenMatrix& matrix);

/// Undoes a renumbering of the rows, if there was one.
DensePtr in_given_order(const DensePtr& block, const std::optional<Selection>& order);

/// The user's start vectors in double precision and the working order, or null. Throws if they don't fit.
DensePtr start_block(const char* name, const StartVectors& start, DType dtype, Index rows,
                     const std::optional<Selection>& order);

/// Normal numbers, which depend on the seed alone.
AnyExpression random_block(DType dtype, Index rows, Index cols, std::uint64_t seed);

inline DensePtr columns_of(const DensePtr& block, Index first, Index count) {
  return std::make_shared<DenseState>(part_of(*block, {0, block->rows, 1}, {first, count, 1}));
}

}  // namespace lacuna::detail
