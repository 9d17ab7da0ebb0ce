#pragma once

#include <algorithm>

#include "mpi/communicator.hpp"

namespace lacuna::detail {

struct PartitionState {
  std::shared_ptr<Communicator> communicator;
  std::vector<Index> starts;  // Each rank's first row, and the number of all rows.

  Index first() const { return starts[communicator->rank()]; }
  Index end() const { return starts[communicator->rank() + 1]; }
  Index count() const { return end() - first(); }
  Index total() const { return starts.back(); }
  bool owns(Index row) const { return row >= first() && row < end(); }
  int owner(Index row) const {
    return static_cast<int>(std::ranges::upper_bound(starts, row) - starts.begin()) - 1;
  }

  bool operator==(const PartitionState&) const = default;
};

/// All ranks call it. It doesn't check the counts.
PartitionPtr partition_by_counts(const std::shared_ptr<Communicator>& communicator, Index own_count);

}  // namespace lacuna::detail
