#pragma once

#include "lacuna/solve/block_preconditioners.hpp"
#include "solve/structure/nodes.hpp"

// What solve(A, b) builds once it has found the structure.
namespace lacuna::detail {

/// The mask is as find_constraints() gives it. Throws SingularError if the blocks have no usable diagonals.
OperatorPtr saddle_point_operator(const SystemPtr& system, const AnyVector& constraints);

/// Null unless one field of the cells stands out as their pressure.
OperatorPtr cpr_operator(const LinearSystem& system, const Nodes& cells);

}  // namespace lacuna::detail
