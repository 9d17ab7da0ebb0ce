#pragma once

#include <functional>

#include "solve/system/strategy.hpp"

namespace lacuna::detail {

/// Calls `set_up` on the CPU with a copy of the matrix, and gives a strategy that solves there. It is null if
/// that is. On a small system, each of a GPU's waits takes as long as a product does on one core.
StrategyPtr on_host(const SparsePtr& matrix, const std::function<StrategyPtr(const SparsePtr&)>& set_up);

}  // namespace lacuna::detail
