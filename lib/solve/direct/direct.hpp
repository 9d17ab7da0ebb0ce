#pragma once

#include "solve/direct/factorisation.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

StrategyPtr direct_strategy(const SparsePtr& matrix, const FactorOptions& options);

}  // namespace lacuna::detail
