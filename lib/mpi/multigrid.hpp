#pragma once

#include "mpi/matrix.hpp"
#include "solve/multigrid/hierarchy.hpp"

namespace lacuna::detail {

/// A level with at most this many rows is copied to every rank. That is 32 kB in each cycle, which a network
/// carries in about the time of one halo exchange, and a level takes six of those.
inline constexpr Index most_gathered_rows = 4096;

/// All ranks call it. The request's modes are the rank's own rows of them.
OperatorPtr shared_multigrid(const DistributedPtr& matrix, const MultigridRequest& request,
                             bool is_hermitian);

}  // namespace lacuna::detail
