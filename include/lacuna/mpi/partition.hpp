#pragma once

#include <mpi.h>

#include <functional>
#include <memory>

#include "lacuna/base/config.hpp"

namespace lacuna {
namespace detail {

struct PartitionState;
using PartitionPtr = std::shared_ptr<const PartitionState>;

/// Makes `found` the operand's partition. Throws ShapeError if it was another one, or the operand has none.
void join_partitions(const char* operation, PartitionPtr& found, const PartitionPtr& operand);

}  // namespace detail

/// Which rows each rank owns: a contiguous range, in the order of the ranks. It never changes.
class Partition {
 public:
  /// All ranks of the communicator call this, each with its own count, which may be 0.
  Partition(MPI_Comm communicator, Index own_rows);
  explicit Partition(detail::PartitionPtr state);

  // Moving copies, so that a moved-from one still works.
  Partition(const Partition&) = default;
  Partition& operator=(const Partition&) = default;
  ~Partition() = default;

  /// Ranges that differ in size by at most 1.
  static Partition even(MPI_Comm communicator, Index all_rows);

  /// The rows of all ranks.
  Index size() const;

  /// This rank's rows are those from first() up to first() + local_size().
  Index first() const;
  Index local_size() const;

  /// The rank that has this row.
  int owner(Index row) const;

  int rank() const;
  int ranks() const;

  /// Calls `work` on every rank. If it throws on any, this throws on all.
  void together(const std::function<void()>& work) const;

  bool operator==(const Partition& other) const;

  friend const detail::PartitionPtr& state_of(const Partition& partition) { return partition.state_; }

 private:
  detail::PartitionPtr state_;
};

}  // namespace lacuna
