#pragma once

#include "mpi/partition.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

/// Lets all ranks use a strategy for the whole matrix, which rank 0 passes. Null on all ranks if that is
/// null.
StrategyPtr gathered_strategy(const PartitionPtr& rows, StrategyPtr at_root);

}  // namespace lacuna::detail
