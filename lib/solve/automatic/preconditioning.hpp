#pragma once

#include "solve/automatic/candidates.hpp"

namespace lacuna::detail {

/// A candidate's preconditioner for `seen`, which is the system with the scales that its method works in.
/// Null if it has none, or the matrix turns out not to suit it. Throws SingularError and OutOfMemory.
OperatorPtr preconditioner_for(const Candidate& candidate, const SystemFacts& facts, const SystemPtr& seen);

}  // namespace lacuna::detail
