#pragma once

#include "dynamic/any_expression.hpp"

namespace lacuna::detail {

/// Which triangle a pattern has, and an order of its rows in which many at a time are ready.
struct TriangleOrder {
  enum class Side : std::uint8_t { neither, lower, upper };

  Side side = Side::neither;
  Array<std::int32_t> rows = {};
  Index depth = 0;                       // The number of levels. A row needs only rows of earlier levels.
  std::vector<Index> level_starts = {};  // In `rows`, and then its end. Empty unless the levels are wide.
};

/// Cached with the pattern.
std::shared_ptr<const TriangleOrder> triangle_order_of(const PatternPtr& pattern);

/// A permutation after which a triangle has few levels, or null if it has few already or is a narrow band.
SparsePtr shallow_permutation(const PatternPtr& lower);

/// Whether a triangle of the matrix has so many steps that wait for each other, in a chain of rows or in one
/// long row, that the host would be faster than a GPU. Waits.
bool is_sequential(const SparseState& matrix);

/// Substitution, for a triangular matrix without a bad pivot.
OperatorPtr triangular_inverse(const SparsePtr& matrix);

/// For a capture, which can't wait: if the solution isn't finite, the next wait throws SingularError.
void report_overflow_later(const DensePtr& solution);

/// ILU(0) in place: L below the diagonal, without its ones, and U. `lower` is the lower triangle's pattern.
void factor_incompletely(const SparseState& matrix, const PatternPtr& lower);

}  // namespace lacuna::detail
