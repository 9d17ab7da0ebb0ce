// Turns a file's entries into containers.
#include "io/formats/read.hpp"

#include "dynamic/statements.hpp"
#include "io/formats/sorted_rows.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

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
void check_one_triangle(const std::string& location, const std::vector<EntryList<T>>& lists) {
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
      fail<ParseError>(location, ": a file with a symmetry lists one triangle, but this has both (", row + 1,
                       ", ", col + 1, ") and (", col + 1, ", ", row + 1,
                       "); if it lists the whole matrix, write 'general' as its symmetry");
  }
}

/// Repeats compress to almost nothing, so they don't justify a large result.
void check_distinct_entries(const Contents& contents, const Request& request) {
  if (contents.header.is_array || request.allows(contents.header, 0)) return;
  std::visit(
      [&](const auto& lists) {
        request.check_sizes(contents.location, contents.header, std::ssize(distinct_cells(lists)));
      },
      contents.lists);
}

Contents read_by_contents(ByteInput& input, const Request& request) {
  if (is_npy(input)) return read_npy(input, request);
  if (is_petsc(input)) return read_petsc(input, request);
  refuse_other_format(input);
  if (is_harwell_boeing(input)) return read_harwell_boeing(input, request);
  return is_matrix_market(input) ? read_matrix_market(input, request) : read_plain_table(input, request);
}

Contents read_any_format(const Source& source, const Request& request) {
  Contents contents = read_unpacked(source, request, read_by_contents);
  if (contents.header.symmetry != FileSymmetry::general)
    std::visit([&](const auto& lists) { check_one_triangle(contents.location, lists); }, contents.lists);
  return contents;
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

DensePtr dense_from_contents(const Contents& contents, const Request& request, Layout layout) {
  check_distinct_entries(contents, request);
  return std::visit([&](const auto& lists) { return to_dense(contents.header, lists, request.kind, layout); },
                    contents.lists);
}

/// So that a value of 16 bits is rounded only once.
Request in_double_precision(Request request) {
  request.dtype = DType::f64;
  return request;
}

DensePtr rounded_values(const Source& source, const DensePtr& wide, DType dtype) {
  const AnyExpression given(Kind::matrix, wide);
  const DensePtr result = dense_allocated(current_device(), dtype, wide->rows, wide->cols, wide->layout);
  assign_to(result, given);
  if (reduced(ReduceOp::sum, isfinite(given) && !isfinite(AnyExpression(Kind::matrix, result))) > 0)
    fail<ParseError>(source.stream != nullptr ? "the stream" : source.path,
                     ": a value is beyond the range of ", name_of(dtype));
  return result;
}

}  // namespace

SparsePtr sparse_of(Contents contents, const Request& request) {
  check_distinct_entries(contents, request);
  return std::visit([&](auto& lists) { return to_sparse(contents.header, std::move(lists)); },
                    contents.lists);
}

SparsePtr rounded_matrix(const Source& source, const SparsePtr& wide, DType dtype) {
  return make_sparse(wide->pattern, rounded_values(source, wide->values, dtype));
}

SparsePtr read_sparse_matrix(const Source& source, const Request& request) {
  if (is_half(request.dtype))
    return rounded_matrix(source, read_sparse_matrix(source, in_double_precision(request)), request.dtype);
  return reporting_memory(source, [&] { return sparse_of(read_any_format(source, request), request); });
}

DensePtr read_dense_array(const Source& source, const Request& request, Layout layout) {
  if (is_half(request.dtype))
    return rounded_values(source, read_dense_array(source, in_double_precision(request), layout),
                          request.dtype);
  return reporting_memory(
      source, [&] { return dense_from_contents(read_any_format(source, request), request, layout); });
}

DensePtr read_right_sides(const Source& source, const ReadOptions& options, Index rows, bool is_separate) {
  return reporting_memory(source, [&]() -> DensePtr {
    Request request{Kind::vector, DType::f64, options, true,
                    is_separate ? SeveralColumns::anywhere : SeveralColumns::beside_matrix};
    try {
      const Contents contents = read_any_format(source, request);
      if (!is_separate && !contents.is_right_side) return nullptr;
      if (contents.header.rows != 1 || rows == 1) request.kind = Kind::matrix;
      return dense_from_contents(contents, request, Layout::col_major);
    } catch (const NoVector&) {
      return nullptr;
    }
  });
}

SparsePtr read_sparse_file(const Source& source, DType dtype, const ReadOptions& options) {
  return read_sparse_matrix(source, {Kind::sparse, dtype, options});
}

void read_dense_file(const Source& source, const DensePtr& destination, Kind kind,
                     const ReadOptions& options) {
  *destination = *read_dense_array(source, {kind, destination->dtype, options}, destination->layout);
}

}  // namespace lacuna::detail
