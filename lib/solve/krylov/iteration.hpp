#pragma once

#include "solve/krylov/convergence_rate.hpp"
#include "solve/krylov/krylov.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem,
                               const StallLimit& stall_limit = {});

}  // namespace lacuna::detail
