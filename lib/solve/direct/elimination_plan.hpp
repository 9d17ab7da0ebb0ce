#pragma once

#include "ordering/ordering.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// Below this many rows, any order takes one core a few milliseconds, and so do the factors.
inline constexpr Index smallest_dissected = 5000;

/// Up to this many entries, a matrix may be done with on the host before a GPU has started on it.
inline constexpr Index most_small_entries = 200'000;

struct EliminationPlan {
  /// The order for pivots on the diagonal. There is none if zeros on the diagonal rule that out.
  std::optional<ordering::Order> order;
  /// Of one triangle. Without an order it is an estimate, or 0 if the matrix is singular by its structure.
  ordering::Fill fill;
  /// Without an order, the row and the column of each pivot that the estimate took.
  std::vector<Index> pivot_rows = {};
  std::vector<Index> pivot_cols = {};
};

/// It depends on the pattern, and on where the diagonal has zeros.
EliminationPlan plan_elimination(const SparsePtr& matrix);

/// Whether some k rows have their non-zero entries in fewer than k columns, so that any values are singular.
bool is_structurally_singular(const SparsePtr& matrix);

}  // namespace lacuna::detail
