#pragma once

#include "mpi/matrix.hpp"
#include "solve/system/linear_system.hpp"

// The LinearSystem of several ranks. All ranks call each function, and get the same result or error.
namespace lacuna::detail {

SystemPtr distributed_system(const DistributedPtr& matrix);

/// The matrix on the patterns of an earlier distributed system, so that what was derived from those serves
/// again. Null if the patterns differ.
SystemPtr on_patterns_of(const LinearSystem& earlier, const DistributedRows& matrix);

}  // namespace lacuna::detail
