#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// `matrix` is the given one's selection by `order` on both sides.
struct Renumbered {
  Selection order;
  SparsePtr matrix;
};

/// Nothing unless a locality order pays.
std::optional<Renumbered> in_better_order(const SparsePtr& matrix);

/// Calls `set_up` with the system, or where that pays with the same in a locality order. A distributed system
/// keeps the user's order.
StrategyPtr in_best_order(const SystemPtr& system,
                          const std::function<StrategyPtr(const SystemPtr&)>& set_up);

}  // namespace lacuna::detail
