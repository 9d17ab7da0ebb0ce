#pragma once

#include "solve/system/method.hpp"

namespace lacuna::detail {

/// Whether a solver's last solve threw or didn't converge.
bool has_failed(const Operator& solver);

/// Strategy::improve for any right-hand side: it refuses one that isn't finite, and answers 0 for 0.
SolveReport improve_checked(Strategy& strategy, const InnerProduct& inner, AnyVector& x, const AnyVector& b);

/// 0 for any operator but a solver.
double absolute_tolerance_of(const Operator& given);

}  // namespace lacuna::detail
