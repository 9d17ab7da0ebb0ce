#pragma once

#include "solve/system/strategy.hpp"

namespace lacuna::detail {

/// Solves with a triangular matrix. Throws SingularError if its diagonal has a 0, or isn't finite.
StrategyPtr triangular_strategy(const SparsePtr& matrix);

}  // namespace lacuna::detail
