#pragma once

#include "solve/automatic/system_facts.hpp"

// A slow mode is an error that leaves almost no residual. Multigrid's coarse levels hold those that are
// locally constant, so one cycle on the residual shows them. It is blind to any other: the two ends of a
// lever that a penalty ties, the rotation of an inclusion in a soft shell, or the gradients under a curl.
namespace lacuna::detail {

/// Whether cheap facts give reason to take one cycle on the residual for the error. `cycle` is multigrid for
/// the balanced matrix. Waits.
bool cycle_shows_slow_modes(const SystemFacts& facts, const OperatorPtr& cycle);

/// Whether it misses so many modes that a diagonal preconditioner would take less time. The matrix is
/// Hermitian.
bool is_cycle_useless(const SystemFacts& facts, const OperatorPtr& cycle);

}  // namespace lacuna::detail
