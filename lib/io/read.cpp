// Turns the entries of a Matrix Market file into containers.
#include "base/message.hpp"
#include "io/parser.hpp"
#include "io/sorted_rows.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

/// Whether `entries` justify a result this large.
bool is_within_limit(Index elements, Index entries, ReadLimits limits) {
  constexpr Index elements_per_entry = 64;
  return elements <= limits.unlisted_elements ||
         ceil_div(elements - greater<Index>(limits.unlisted_elements, 0), elements_per_entry) <= entries;
}

void check_limit(const Parser& parser, Index elements, const char* unit, Index entries, ReadLimits limits) {
  if (is_within_limit(elements, entries, limits)) return;
  parser.refuse_sizes(text("the result would have ", elements, " ", unit, " for only ", entries,
                           " entries; if that is meant, raise ReadLimits::unlisted_elements"));
}

/// The positions that a file lists, sorted, each once.
template <class T>
std::vector<std::pair<std::int32_t, std::int32_t>> distinct_cells(const std::vector<EntryList<T>>& lists) {
  std::vector<std::pair<std::int32_t, std::int32_t>> cells;
  for (const EntryList<T>& list : lists) {
    for (const Cell& cell : list.cells) cells.emplace_back(cell.row, cell.col);
  }
  std::sort(cells.begin(), cells.end());
  cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
  return cells;
}

/// Mirroring would double the values of a file that lists both triangles. Entries may be on either side,
/// though.
template <class T>
void check_one_triangle(const Parser& parser, const std::vector<EntryList<T>>& lists) {
  const auto any_cell = [&](auto holds) {
    return std::any_of(lists.begin(), lists.end(), [&](const EntryList<T>& list) {
      return std::any_of(list.cells.begin(), list.cells.end(), holds);
    });
  };
  if (!any_cell([](Cell cell) { return cell.row < cell.col; }) ||
      !any_cell([](Cell cell) { return cell.row > cell.col; }))
    return;
  const auto cells = distinct_cells(lists);
  for (const auto& [row, col] : cells) {
    if (row < col && std::binary_search(cells.begin(), cells.end(), std::pair(col, row)))
      parser.refuse_sizes(text("a file with a symmetry lists one triangle, but this has both (", row + 1,
                               ", ", col + 1, ") and (", col + 1, ", ", row + 1,
                               "); if it lists the whole matrix, write 'general' in its first line"));
  }
}

/// The entries, once they are known to describe one matrix of `elements` rows or elements that they justify.
template <class T>
std::vector<EntryList<T>> checked_entries(Parser& parser, Index elements, const char* unit,
                                          ReadLimits limits) {
  const Header& header = parser.header();
  check_limit(parser, elements, unit, header.entries, limits);
  std::vector<EntryList<T>> lists = parser.read_entries<T>();
  // Repeats compress to almost nothing, so they don't count.
  if (!header.is_array && !is_within_limit(elements, 0, limits))
    check_limit(parser, elements, unit, std::ssize(distinct_cells(lists)), limits);
  if (header.symmetry != Symmetry::general) check_one_triangle(parser, lists);
  return lists;
}

template <class T>
SparsePtr to_sparse(const Header& header, std::vector<EntryList<T>> lists) {
  const SortedRows<T> rows(header, std::move(lists));
  return sparse_from_csr(current_device(), {dtype_of<T>,
                                            header.rows,
                                            header.cols,
                                            rows.offsets(),
                                            rows.columns(),
                                            {rows.values(), std::ssize(rows.columns())},
                                            IndexBase::zero});
}

template <class T>
DensePtr to_dense(const Header& header, const std::vector<EntryList<T>>& lists, Kind kind, Layout layout) {
  std::vector<T> values(static_cast<std::size_t>(header.rows * header.cols));
  each_entry<T>(header, lists, [&](Index row, Index col, T value) {
    T& element = values[layout == Layout::row_major ? row * header.cols + col : col * header.rows + row];
    element = element == T{} ? value : element + value;
  });
  const RawValues raw{values.data(), std::ssize(values)};
  return kind == Kind::vector
             ? dense_copied(current_device(), dtype_of<T>, raw.size, 1, layout, raw)
             : dense_copied(current_device(), dtype_of<T>, header.rows, header.cols, layout, raw);
}

template <class Read>
auto reporting_memory(const Source& source, Read read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>(source.stream != nullptr ? "the stream" : source.path,
                      ": the host has no room for its entries");
  }
}

}  // namespace

SparsePtr read_sparse_file(const Source& source, DType dtype, ReadLimits limits) {
  Parser parser(source, dtype);
  return reporting_memory(source, [&] {
    return dispatch(dtype, [&]<class T>(T) {
      return to_sparse(parser.header(), checked_entries<T>(parser, parser.header().rows, "rows", limits));
    });
  });
}

void read_dense_file(const Source& source, const DensePtr& destination, Kind kind, ReadLimits limits) {
  Parser parser(source, destination->dtype);
  const Header& header = parser.header();
  if (kind == Kind::vector && header.rows != 1 && header.cols != 1)
    parser.refuse_sizes(
        text("a vector has one row or one column, but this is ", header.rows, " x ", header.cols));
  *destination = *reporting_memory(source, [&] {
    return dispatch(destination->dtype, [&]<class T>(T) {
      return to_dense(header, checked_entries<T>(parser, header.rows * header.cols, "elements", limits), kind,
                      destination->layout);
    });
  });
}

}  // namespace lacuna::detail
