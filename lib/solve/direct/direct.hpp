#pragma once

#include "solve/direct/factorisation.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

StrategyPtr direct_strategy(const SparsePtr& matrix, FactorRequest options);

}  // namespace lacuna::detail
