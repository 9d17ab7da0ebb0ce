#include "mpi/entries.hpp"

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

std::string own_entries(const DistributedRows& matrix) {
  std::string message;
  each_on_host(matrix, matrix, [&](Index row, Index col, std::string_view value) {
    EntryMessage::append(message, matrix.rows->first() + row, col, value);
  });
  return message;
}

SparsePtr whole_from(const EntryMessage& entries, Index rows, Index cols) {
  BlockBuilder whole;
  entries.each([&](Index row, Index col, std::string_view value) { whole.add(row, col, value); });
  return whole.finish(entries.dtype(), rows, cols);
}

}  // namespace

EntryMessage::EntryMessage(DType dtype, Communicator::Mail mail) : dtype_(dtype) {
  for (auto& [rank, part] : mail) {
    if (bytes_.empty()) {
      bytes_.swap(part);
    } else {
      bytes_ += std::exchange(part, {});
    }
  }
}

void BlockBuilder::add(Index row, Index col, std::string_view value) {
  rows_.push_back(static_cast<std::int32_t>(row));
  cols_.push_back(static_cast<std::int32_t>(col));
  values_ += value;
}

SparsePtr BlockBuilder::finish(DType dtype, Index rows, Index cols) const {
  return sparse_from_triplets(
      current_device(),
      {dtype, rows, cols, rows_, cols_, {values_.data(), std::ssize(rows_)}, IndexBase::zero});
}

std::vector<Index> ghosts_among(const EntryMessage& entries, const PartitionState& cols,
                                std::vector<Index> known) {
  entries.each([&](Index /*row*/, Index col, std::string_view /*value*/) {
    if (!cols.owns(col)) known.push_back(col);
  });
  std::ranges::sort(known);
  known.erase(std::ranges::unique(known).begin(), known.end());
  known.shrink_to_fit();
  return known;
}

RowBlocks blocks_of(const EntryMessage& entries, Index rows, const std::function<Index(Index)>& local_row,
                    const PartitionState& cols, const std::vector<Index>& ghosts) {
  BlockBuilder own;
  BlockBuilder ghost;
  entries.each([&](Index row, Index col, std::string_view value) {
    cols.owns(col) ? own.add(local_row(row), col - cols.first(), value)
                   : ghost.add(local_row(row), place_of(ghosts, col), value);
  });
  return {own.finish(entries.dtype(), rows, cols.count()),
          ghost.finish(entries.dtype(), rows, std::ssize(ghosts))};
}

DistributedPtr assembled(const PartitionPtr& rows, const PartitionPtr& cols, DType dtype,
                         Communicator::Mail entries) {
  const EntryMessage own(dtype, rows->communicator->exchange(std::move(entries)));
  const std::vector<Index> ghosts = ghosts_among(own, *cols);
  return distributed_rows(
      rows, cols,
      blocks_of(
          own, rows->count(), [&](Index row) { return row - rows->first(); }, *cols, ghosts),
      ghosts);
}

SparsePtr whole_on_every_rank(const DistributedRows& matrix) {
  const std::string own = own_entries(matrix);
  const PartitionPtr places = partition_by_counts(matrix.rows->communicator, std::ssize(own));
  return whole_from(EntryMessage(matrix.dtype(), matrix.communicator().all_gather(own, places->starts, 1)),
                    matrix.rows->total(), matrix.cols->total());
}

SparsePtr whole_at_root(const DistributedRows& matrix) {
  check_dimensions("gather", matrix.rows->total(), matrix.cols->total());
  Communicator& communicator = matrix.communicator();
  SparsePtr whole;
  communicator.together([&] {
    const EntryMessage entries(matrix.dtype(), communicator.exchange({{0, own_entries(matrix)}}));
    whole = communicator.rank() == 0 ? whole_from(entries, matrix.rows->total(), matrix.cols->total())
                                     : whole_from(entries, 0, 0);
  });
  return whole;
}

}  // namespace lacuna::detail
