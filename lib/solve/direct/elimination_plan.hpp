#pragma once

#include "ordering/ordering.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// Below this many rows, any order takes one core a few milliseconds, and so do the factors.
inline constexpr Index smallest_dissected = 5000;

struct EliminationPlan {
  /// For pivots on the diagonal. There is none if the diagonal can't give them.
  std::optional<ordering::Order> order;
  /// Of one triangle. Without an order it is an estimate, or 0 if the matrix is singular by its structure.
  ordering::Fill fill;
};

/// It depends on the pattern, and on where the diagonal has zeros.
EliminationPlan plan_elimination(const SparsePtr& matrix);

/// Whether some rows share too few columns, so that no values of the non-zero entries would help.
bool is_structurally_singular(const SparsePtr& matrix);

}  // namespace lacuna::detail
