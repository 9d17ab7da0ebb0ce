#pragma once

#include "solve/multigrid/coarsening/coarsening.hpp"

namespace lacuna::detail {

/// Checks what the user gave, which may be 0 and null, and finds the rest. Each process gives its own rows.
NearNullSpace finest_near_null_space(const LinearSystem& system, Index block_size, const DensePtr& vectors);

/// Rigid body modes whose rotations are about this point, which is in double precision.
void set_modes_about(const AnyVector& centre, const DensePtr& points, const DensePtr& modes);

}  // namespace lacuna::detail
