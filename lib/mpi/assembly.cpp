// Checks a user's arrays, and sends each entry to the rank that owns its row.
#include "base/message.hpp"
#include "mpi/entries.hpp"
#include "storage/index_arrays.hpp"

namespace lacuna::detail {
namespace {

using AddEntry = std::function<void(Index row, Index col, std::string_view value)>;

DistributedPtr assembled_from(const char* operation, const Partition& rows, const Partition& cols,
                              DType dtype, const std::function<void(const AddEntry&)>& list_entries) {
  if (state_of(rows)->communicator != state_of(cols)->communicator)
    fail<ShapeError>(operation,
                     ": the partitions of the rows and the columns are on different communicators");
  DistributedPtr matrix;
  rows.together([&] {
    Communicator::Mail entries;
    list_entries([&, &owners = *state_of(rows)](Index row, Index col, std::string_view value) {
      EntryMessage::append(entries[owners.owner(row)], row, col, value);
    });
    matrix = assembled(state_of(rows), state_of(cols), dtype, std::move(entries));
  });
  return matrix;
}

/// Counted from 0.
std::vector<Index> checked_indices(const char* operation, const char* what, IndexArray given, IndexBase base,
                                   Index extent) {
  const Index first = base == IndexBase::one ? 1 : 0;
  std::vector<Index> indices = copy_to_host(current_device(), given);
  for (Index& index : indices) {
    if (index < first || index - first >= extent)
      fail<IndexError>(operation, ": the ", what, " ", index, " at position ", &index - indices.data(),
                       " is outside ", first, " to ", extent - 1 + first);
    index -= first;
  }
  return indices;
}

void add_entries_of(const char* operation, const std::vector<Index>& rows, const SparseInput& input,
                    Index cols, const AddEntry& add) {
  if (input.minor.size != std::ssize(rows) || input.values.size != std::ssize(rows))
    fail<ShapeError>(operation, ": the rows call for ", rows.size(), " entries, but there are ",
                     input.minor.size, " column indices and ", input.values.size, " values");
  const std::vector<Index> columns = checked_indices(operation, "column", input.minor, input.base, cols);
  const Index bytes = size_of(input.dtype);
  std::string values(input.values.size * bytes, '\0');
  {
    const QueueLock lock(current_device());
    current_device().transfer(values.data(), input.values.data, std::ssize(values));
  }
  for (std::size_t k = 0; k < rows.size(); ++k)
    add(rows[k], columns[k], std::string_view(values).substr(k * bytes, bytes));
}

}  // namespace

DistributedPtr distributed_from_triplets(const Partition& rows, const Partition& cols,
                                         const SparseInput& input) {
  const char* operation = "from_triplets";
  return assembled_from(operation, rows, cols, input.dtype, [&](const AddEntry& add) {
    add_entries_of(operation, checked_indices(operation, "row", input.major, input.base, rows.size()), input,
                   cols.size(), add);
  });
}

DistributedPtr distributed_from_csr(const Partition& rows, const Partition& cols, const SparseInput& input) {
  const char* operation = "from_csr";
  return assembled_from(operation, rows, cols, input.dtype, [&](const AddEntry& add) {
    if (input.major.size != rows.local_size() + 1 && input.major.size + rows.local_size() > 0)
      fail<ShapeError>(operation, ": the rank has ", rows.local_size(), " rows, but gives ", input.major.size,
                       " offsets");
    const std::vector<Index> offsets =
        checked_indices(operation, "offset", input.major, input.base, input.minor.size + 1);
    if (!offsets.empty() && (offsets.front() != 0 || !std::ranges::is_sorted(offsets)))
      fail<IndexError>(operation, ": each rank's offsets must start at the index base, and ascend");
    std::vector<Index> row_of_entry;
    for (Index row = 0; row < rows.local_size(); ++row)
      row_of_entry.resize(offsets[row + 1], rows.first() + row);
    add_entries_of(operation, row_of_entry, input, cols.size(), add);
  });
}

DistributedPtr distributed_from_root(const Partition& rows, const Partition& cols, const SparseState& whole) {
  return assembled_from("distribute", rows, cols, whole.dtype(), [&](const AddEntry& add) {
    if (rows.rank() != 0) return;
    if (whole.rows != rows.size() || whole.cols != cols.size())
      fail<ShapeError>("distribute: the matrix is ", whole.rows, " x ", whole.cols,
                       ", but the partitions are ", rows.size(), " x ", cols.size());
    each_on_host(whole, add);
  });
}

}  // namespace lacuna::detail
