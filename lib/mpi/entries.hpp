#pragma once

#include "mpi/matrix.hpp"

// Entries on their way between ranks, with global indices.
namespace lacuna::detail {

class EntryMessage {
 public:
  explicit EntryMessage(DType dtype, std::string bytes = {}) : dtype_(dtype), bytes_(std::move(bytes)) {}

  /// All that the ranks sent, in their order.
  EntryMessage(DType dtype, Communicator::Mail mail);

  DType dtype() const { return dtype_; }
  const std::string& bytes() const { return bytes_; }

  static void append(std::string& message, Index row, Index col, std::string_view value) {
    pack(message, row);
    pack(message, col);
    message += value;
  }

  /// Calls visit(row, col, value) for each entry.
  template <class Visit>
  void each(Visit visit) const {
    for (std::string_view rest = bytes_; !rest.empty(); rest.remove_prefix(size_of(dtype_))) {
      const auto row = unpack<Index>(rest);
      const auto col = unpack<Index>(rest);
      visit(row, col, rest.substr(0, size_of(dtype_)));
    }
  }

 private:
  DType dtype_;
  std::string bytes_;
};

/// Copies a matrix to the host, and calls visit(row, col, value) for each entry.
template <class Visit>
void each_on_host(const SparseState& matrix, const Visit& visit) {
  const HostIndices csr = csr_indices(matrix);
  const std::string values = host_bytes(*matrix.values);
  const Index bytes = size_of(matrix.dtype());
  for (Index row = 0; row < matrix.rows; ++row) {
    for (Index entry = csr.major[row]; entry < csr.major[row + 1]; ++entry)
      visit(row, csr.minor[entry], std::string_view(values).substr(entry * bytes, bytes));
  }
}

/// The same for rows with the matrix's columns, which it gives by their global numbers.
template <class Visit>
void each_on_host(const DistributedRows& matrix, const RowBlocks& blocks, Visit visit) {
  each_on_host(*blocks.own, [&](Index row, Index col, std::string_view value) {
    visit(row, matrix.cols->first() + col, value);
  });
  each_on_host(*blocks.ghost, [&](Index row, Index col, std::string_view value) {
    visit(row, matrix.halo->ghosts()[col], value);
  });
}

/// Collects the entries of one block.
class BlockBuilder {
 public:
  void add(Index row, Index col, std::string_view value);
  SparsePtr finish(DType dtype, Index rows, Index cols) const;

 private:
  std::vector<std::int32_t> rows_;
  std::vector<std::int32_t> cols_;
  std::string values_;
};

/// The ascending list of `known` and the entries' columns that other ranks own.
std::vector<Index> ghosts_among(const EntryMessage& entries, const PartitionState& cols,
                                std::vector<Index> known = {});

inline Index place_of(const std::vector<Index>& ascending, Index number) {
  return std::ranges::lower_bound(ascending, number) - ascending.begin();
}

RowBlocks blocks_of(const EntryMessage& entries, Index rows, const std::function<Index(Index)>& local_row,
                    const PartitionState& cols, const std::vector<Index>& ghosts);

/// All ranks call it, with entries for the ranks that own their rows.
DistributedPtr assembled(const PartitionPtr& rows, const PartitionPtr& cols, DType dtype,
                         Communicator::Mail entries);

SparsePtr whole_on_every_rank(const DistributedRows& matrix);

}  // namespace lacuna::detail
