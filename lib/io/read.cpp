// Turns the entries of a Matrix Market file into containers.
#include "base/message.hpp"
#include "io/parser.hpp"
#include "io/sorted_rows.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {
namespace {

void check_limit(const Parser& parser, Index elements, const char* unit, ReadLimits limits) {
  constexpr Index elements_per_entry = 64;
  const Header& header = parser.header();
  if (elements <= limits.unlisted_elements ||
      ceil_div(elements - greater<Index>(limits.unlisted_elements, 0), elements_per_entry) <= header.entries)
    return;
  parser.refuse_sizes(text("the result would have ", elements, " ", unit, " for only ", header.entries,
                           " entries; if that is meant, raise ReadLimits::unlisted_elements"));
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
  check_limit(parser, parser.header().rows, "rows", limits);
  return reporting_memory(source, [&] {
    return dispatch(dtype, [&]<class T>(T) { return to_sparse(parser.header(), parser.read_entries<T>()); });
  });
}

void read_dense_file(const Source& source, const DensePtr& destination, Kind kind, ReadLimits limits) {
  Parser parser(source, destination->dtype);
  const Header& header = parser.header();
  if (kind == Kind::vector && header.rows != 1 && header.cols != 1)
    parser.refuse_sizes(
        text("a vector has one row or one column, but this is ", header.rows, " x ", header.cols));
  check_limit(parser, header.rows * header.cols, "elements", limits);
  *destination = *reporting_memory(source, [&] {
    return dispatch(destination->dtype, [&]<class T>(T) {
      return to_dense(header, parser.read_entries<T>(), kind, destination->layout);
    });
  });
}

}  // namespace lacuna::detail
