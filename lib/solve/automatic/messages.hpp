#pragma once

#include "lacuna/solve/methods.hpp"

// What solvers refuse, and how they say it.
namespace lacuna::detail {

void check_choice(const MethodChoice& method, const PreconditionerChoice& preconditioner);

[[noreturn]] void refuse_right_side();

/// Throws ConvergenceError, with advice.
void require_converged(const SolveReport& report, const MethodChoice& method);

}  // namespace lacuna::detail
