#include "mpi/partition.hpp"

#include <numeric>

#include "base/message.hpp"
#include "lacuna/mpi/vector.hpp"

namespace lacuna {
namespace detail {
namespace {

void require_partition(const PartitionPtr& partition) {
  if (!partition)
    fail<ShapeError>("this distributed vector has no partition yet; construct it with one, or assign to it");
}

}  // namespace

PartitionPtr partition_by_counts(const std::shared_ptr<Communicator>& communicator, Index own_count) {
  std::vector<Index> starts(communicator->size() + 1);
  std::iota(starts.begin(), starts.end(), 0);
  std::string own;
  pack(own, own_count);
  const std::string counts = communicator->all_gather(own, starts, sizeof(Index));
  std::string_view rest = counts;
  for (int rank = 0; rank < communicator->size(); ++rank)
    starts[rank + 1] = starts[rank] + unpack<Index>(rest);
  return std::make_shared<PartitionState>(PartitionState{communicator, std::move(starts)});
}

void join_partitions(const char* operation, PartitionPtr& found, const PartitionPtr& operand) {
  require_partition(operand);
  if (!found) found = operand;
  if (found == operand || *found == *operand) return;
  if (found->communicator != operand->communicator)
    fail<ShapeError>(operation, ": the operands are on different communicators");
  const auto rank = std::ranges::mismatch(found->starts, operand->starts).in1 - found->starts.begin() - 1;
  fail<ShapeError>(operation, ": the operands have different partitions, of ", found->total(), " and ",
                   operand->total(), " rows; rank ", rank, " has ",
                   found->starts[rank + 1] - found->starts[rank], " of one and ",
                   operand->starts[rank + 1] - operand->starts[rank], " of the other");
}

Partition even_from_root(MPI_Comm communicator, Index size_at_root) {
  const auto ranks = Communicator::of(communicator);
  return Partition::even(communicator,
                         static_cast<Index>(ranks->combined(
                             ReduceOp::sum, ranks->rank() == 0 ? static_cast<double>(size_at_root) : 0)));
}

}  // namespace detail

Partition::Partition(MPI_Comm communicator, Index own_rows) {
  const auto ranks = detail::Communicator::of(communicator);
  ranks->together([&] {
    if (own_rows < 0 || own_rows > detail::largest_dimension)
      detail::fail<ShapeError>("Partition: a rank has from 0 to ", detail::largest_dimension, " rows, not ",
                               own_rows);
    state_ = detail::partition_by_counts(ranks, own_rows);
  });
}

Partition::Partition(detail::PartitionPtr state) : state_(std::move(state)) {
  detail::require_partition(state_);
}

Partition Partition::even(MPI_Comm communicator, Index all_rows) {
  const auto ranks = detail::Communicator::of(communicator);
  const Partition made(communicator, all_rows < 0 ? all_rows
                                                  : all_rows / ranks->size() +
                                                        (ranks->rank() < all_rows % ranks->size() ? 1 : 0));
  made.together([&] {
    if (made.size() != all_rows)
      detail::fail<ShapeError>("Partition::even: the ranks don't all give the same size, ", all_rows);
  });
  return made;
}

Index Partition::size() const { return state_->total(); }
Index Partition::first() const { return state_->first(); }
Index Partition::local_size() const { return state_->count(); }
int Partition::rank() const { return state_->communicator->rank(); }
int Partition::ranks() const { return state_->communicator->size(); }

int Partition::owner(Index row) const {
  if (row < 0 || row >= size())
    detail::fail<IndexError>("owner: the row ", row, " is outside the ", size(), " rows");
  return state_->owner(row);
}

void Partition::together(const std::function<void()>& work) const { state_->communicator->together(work); }

bool Partition::operator==(const Partition& other) const { return *state_ == *other.state_; }

}  // namespace lacuna
