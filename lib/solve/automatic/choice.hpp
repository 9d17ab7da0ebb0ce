#pragma once

#include "solve/system/method.hpp"

// How solve(A, b) and solver(A, ...) get their strategy.
namespace lacuna::detail {

/// Sets up any method, where it runs best: in a locality order, or gathered on one process.
StrategyPtr set_up_strategy(const SolverRequest& request);

StrategyPtr automatic_strategy(const SystemPtr& system, bool is_repeatable);

/// The same for a matrix that is known only by its product.
StrategyPtr automatic_strategy(DType dtype, const OperatorPtr& product);

/// Tries one method after another on a system in double precision, to the tolerance of the type `given`.
StrategyPtr fallback_strategy(const SystemPtr& system, DType given, bool is_repeatable);

/// The same for a system in single precision, which it widens.
StrategyPtr widened_strategy(const LinearSystem& system, bool is_repeatable);

}  // namespace lacuna::detail
