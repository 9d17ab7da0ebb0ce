// Reads Matrix Market files in coordinate form.
#include "lacuna/io/matrix_market.hpp"

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "core/message.hpp"
#include "io/line_reader.hpp"
#include "lacuna/core/complex.hpp"

namespace lacuna::detail {
namespace {

enum class Field : std::uint8_t { real, complex, pattern };
enum class Symmetry : std::uint8_t { general, symmetric, skew, hermitian };

struct Header {
  Field field = Field::real;
  Symmetry symmetry = Symmetry::general;
  Index rows = 0;
  Index cols = 0;
  Index entries = 0;
};

void read_banner(LineReader& reader, Header& header) {
  if (!reader.next_line()) reader.refuse("the file is empty");
  const std::string banner = reader.keyword();
  if (banner.starts_with("\x1f\x8b")) reader.refuse("the file is compressed with gzip; decompress it first");
  if (banner != "%%matrixmarket" && banner != "%matrixmarket")
    reader.refuse("a Matrix Market file starts with '%%MatrixMarket'");
  if (const std::string object = reader.keyword(); object != "matrix")
    reader.refuse(text("the object is '", object, "', but read_sparse takes 'matrix'"));
  if (const std::string format = reader.keyword(); format != "coordinate")
    reader.refuse(text("the format is '", format, "', but read_sparse takes 'coordinate'"));

  const std::string field = reader.keyword();
  if (field == "complex" || field == "pattern") {
    header.field = field == "complex" ? Field::complex : Field::pattern;
  } else if (field != "real" && field != "integer" && field != "double") {
    reader.refuse(text("the field is '", field, "', but must be real, integer, complex or pattern"));
  }
  const std::string symmetry = reader.keyword();
  if (symmetry == "symmetric" || symmetry == "hermitian") {
    header.symmetry = symmetry == "symmetric" ? Symmetry::symmetric : Symmetry::hermitian;
  } else if (symmetry == "skew-symmetric") {
    header.symmetry = Symmetry::skew;
  } else if (symmetry != "general") {
    reader.refuse(text("the symmetry is '", symmetry,
                       "', but must be general, symmetric, skew-symmetric or hermitian"));
  }
}

Header read_header(LineReader& reader, DType dtype) {
  Header header;
  read_banner(reader, header);
  if (header.field == Field::complex && !is_complex(dtype))
    reader.refuse("the values are complex; read them with a std::complex type");
  if (!reader.next_data_line()) reader.refuse("the file ends before its size line");
  header.rows = reader.integer("the row count");
  header.cols = reader.integer("the column count");
  header.entries = reader.integer("the entry count");
  reader.expect_line_end();
  if (header.rows < 0 || header.cols < 0 || header.entries < 0 ||
      greater(header.rows, header.cols) > largest_dimension) {
    reader.refuse(text("sizes can't be negative, and rows and columns are at most ", largest_dimension));
  }
  if (header.symmetry != Symmetry::general && header.rows != header.cols)
    reader.refuse(text("a ", header.rows, " x ", header.cols, " matrix can't have a symmetry"));
  return header;
}

std::int32_t read_index(LineReader& reader, const char* what, Index extent) {
  const Index index = reader.integer(what);
  if (index < 1 || index > extent)
    reader.refuse(text(what, " ", index, " is outside 1 to ", extent,
                       index == 0 ? "; Matrix Market counts from 1" : ""));
  return static_cast<std::int32_t>(index - 1);
}

template <class T>
SparsePtr read_entries(LineReader& reader, const Header& header) {
  // The arrays grow with the file, so a header that claims too much costs no memory.
  std::vector<std::int32_t> rows;
  std::vector<std::int32_t> cols;
  std::vector<T> values;
  const auto add = [&](std::int32_t row, std::int32_t col, T value) {
    rows.push_back(row);
    cols.push_back(col);
    values.push_back(value);
  };
  for (Index entry = 0; entry < header.entries; ++entry) {
    if (!reader.next_data_line())
      reader.refuse(text("the file ends after ", entry, " of its ", header.entries, " entries"));
    const std::int32_t row = read_index(reader, "the row index", header.rows);
    const std::int32_t col = read_index(reader, "the column index", header.cols);
    Complex<RealPart<T>> parsed{1, 0};
    if (header.field != Field::pattern) parsed.re = reader.number<RealPart<T>>("the value");
    if (header.field == Field::complex) parsed.im = reader.number<RealPart<T>>("the imaginary part");
    reader.expect_line_end();
    const T value = convert<T>(parsed);
    if (row == col && header.symmetry == Symmetry::skew && !(value == T{}))
      reader.refuse("a skew-symmetric matrix has only zeros on its diagonal");
    add(row, col, value);
    if (row != col && header.symmetry != Symmetry::general)
      add(col, row,
          header.symmetry == Symmetry::skew ? -value
                                            : conjugate(value, header.symmetry == Symmetry::hermitian));
  }
  if (reader.next_data_line())
    reader.refuse(text("there are more than the ", header.entries, " entries that the size line gives"));
  return sparse_from_triplets({dtype_of<T>,
                               header.rows,
                               header.cols,
                               rows,
                               cols,
                               {values.data(), std::ssize(values)},
                               IndexBase::zero});
}

}  // namespace

SparsePtr read_coordinate_stream(std::istream& in, const std::string& name, DType dtype) {
  LineReader reader(in, name);
  const Header header = read_header(reader, dtype);
  return dispatch(dtype, [&]<class T>(T) { return read_entries<T>(reader, header); });
}

SparsePtr read_coordinate_file(const std::string& path, DType dtype) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) fail<ParseError>(path, ": this is a folder, not a file");
  std::ifstream in(path, std::ios::binary);
  if (!in) fail<ParseError>(path, ": can't open it: ", std::generic_category().message(errno));
  return read_coordinate_stream(in, path, dtype);
}

}  // namespace lacuna::detail
