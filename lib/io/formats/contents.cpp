// The checks and conversions that the formats share.
#include "io/formats/contents.hpp"

namespace lacuna::detail {
namespace {

Index elements_of(const Header& header, Kind kind) {
  return kind == Kind::sparse ? header.rows : header.rows * header.cols;
}

void check_extents(const std::string& name, Extents extents) {
  if (extents.rows < 0 || extents.cols < 0 || greater(extents.rows, extents.cols) > largest_dimension)
    fail<ParseError>(name, ": the shape is ", extents.rows, " x ", extents.cols,
                     ", but rows and columns must be between 0 and ", largest_dimension);
}

template <class PositionOf>
Contents with_values(const BinaryArray& values, Header header, std::vector<Cell> cells,
                     const Request& request, PositionOf position_of) {
  header.field = values.type.kind == 'c' ? Field::complex : Field::real;
  return dispatch(request.type_for(values.name, header.field == Field::complex), [&]<class T>(T) {
    EntryLists<T> lists(1);
    lists[0] = {header.entries, std::move(cells), std::vector<T>(header.entries)};
    for (Index k = 0; k < header.entries; ++k) {
      const Complex<double> wide = values.number(position_of(k));
      const T value = lists[0].values[k] = convert<T>(wide);
      if (std::isinf(real_part(value)) != std::isinf(wide.re) ||
          std::isinf(imag_part(value)) != std::isinf(wide.im))
        fail<ParseError>(values.name, ": value number ", position_of(k) + 1, " is beyond the range of float");
    }
    return Contents{values.name, header, std::move(lists)};
  });
}

}  // namespace

DType Request::type_for(const std::string& location, bool is_complex_file) const {
  if (is_complex_file && !is_complex(dtype) && !takes_complex)
    fail<ParseError>(location, ": the values are complex; read them with a std::complex type");
  return is_complex_file ? complex_of(dtype) : dtype;
}

bool Request::allows(const Header& header, Index entries) const {
  constexpr Index elements_per_entry = 64;
  const Index elements = elements_of(header, kind);
  return elements <= options.unlisted_elements ||
         ceil_div(elements - greater<Index>(options.unlisted_elements, 0), elements_per_entry) <= entries;
}

void Request::check_sizes(const std::string& location, const Header& header, Index entries) const {
  if (kind == Kind::vector && columns != SeveralColumns::anywhere && header.rows != 1 && header.cols != 1)
    fail<NoVector>(location, ": a vector has one row or one column, but this is ", header.rows, " x ",
                   header.cols);
  if (!allows(header, entries))
    fail<ParseError>(location, ": the result would have ", elements_of(header, kind),
                     kind == Kind::sparse ? " rows" : " elements", " for only ", entries,
                     " entries; if that is meant, raise the option unlisted_elements");
}

Header sparse_header(const std::string& name, Extents extents, Index entries, const Request& request) {
  check_extents(name, extents);
  const Header header{.rows = extents.rows, .cols = extents.cols, .entries = entries};
  request.check_sizes(name, header, entries);
  return header;
}

Cell checked_cell(const std::string& name, const Header& header, Index row, Index col) {
  if (row < 0 || row >= header.rows || col < 0 || col >= header.cols)
    fail<ParseError>(name, ": the entry (", row, ", ", col, "), counted from 0, is outside the shape ",
                     header.rows, " x ", header.cols);
  return {static_cast<std::int32_t>(row), static_cast<std::int32_t>(col)};
}

Contents dense_contents(const BinaryArray& values, Extents extents, Layout layout, const Request& request) {
  Header header = sparse_header(values.name, extents, values.size(), request);
  header.is_array = true;
  return with_values(values, header, {}, request, [&](Index k) {
    return layout == Layout::col_major ? k : k % extents.rows * extents.cols + k / extents.rows;
  });
}

Contents sparse_contents(const BinaryArray& values, Header header, std::vector<Cell> cells,
                         const Request& request, const std::vector<Index>& values_at) {
  header.entries = std::ssize(cells);
  return with_values(values, header, std::move(cells), request,
                     [&](Index k) { return values_at.empty() ? k : values_at[k]; });
}

}  // namespace lacuna::detail
