#include "io/parser.hpp"

#include <omp.h>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

[[noreturn]] void refuse_index(const LineReader& reader, const char* what, Index index, Index extent) {
  reader.refuse(
      text(what, " ", index, " is outside 1 to ", extent, index == 0 ? "; Matrix Market counts from 1" : ""));
}

[[gnu::always_inline]] inline std::int32_t read_index(LineReader& reader, const char* what, Index extent) {
  const Index index = reader.index(what);
  if (index < 1 || index > extent) refuse_index(reader, what, index, extent);
  return static_cast<std::int32_t>(index - 1);
}

template <class T>
EntryList<T> read_lines(LineReader& reader, const Header& header, Index most) {
  const std::size_t usual_line_bytes = header.field == Field::pattern ? 10 : 16;
  EntryList<T> list;
  const std::size_t expected = reader.rest().size() / usual_line_bytes;
  list.values.reserve(header.field == Field::pattern ? 0 : expected);
  list.cells.reserve(header.is_array ? 0 : expected);
  for (; reader.find_line(); ++list.count) {
    if (list.count == most)
      reader.refuse(text("there are more than the ", header.entries, " entries that the size line gives"));
    if (!header.is_array) {
      const std::int32_t row = read_index(reader, "the row index", header.rows);
      list.cells.push_back({row, header.is_vector ? 0 : read_index(reader, "the column index", header.cols)});
    }
    Complex<RealPart<T>> value{1, 0};
    if (header.field != Field::pattern) value.re = reader.number<RealPart<T>>("the value");
    if (header.field == Field::complex) value.im = reader.number<RealPart<T>>("the imaginary part");
    if (header.symmetry == Symmetry::skew && !header.is_array &&
        list.cells.back().row == list.cells.back().col && !(value == decltype(value){}))
      reader.refuse("a skew-symmetric matrix has only zeros on its diagonal");
    if (header.field != Field::pattern) list.values.push_back(convert<T>(value));
    reader.end_line();
  }
  return list;
}

/// About equal parts, of whole lines, for the threads.
std::vector<std::string_view> split_lines(std::string_view lines) {
  constexpr std::size_t least_part = 1 << 17;
  const std::size_t size =
      greater(least_part, lines.size() / static_cast<std::size_t>(2 * omp_get_max_threads()));
  std::vector<std::string_view> parts;
  while (!lines.empty()) {
    std::size_t end = lesser(lines.find_first_of("\r\n", size), lines.size() - 1) + 1;
    if (lines.substr(end - 1).starts_with("\r\n")) ++end;
    parts.push_back(lines.substr(0, end));
    lines.remove_prefix(end);
  }
  return parts;
}

}  // namespace

Parser::Parser(const Source& source, DType dtype)
    : input_(source), reader_(input_.name(), input_.next_block(0), 0) {
  const std::string_view start = reader_.rest();
  if (start.starts_with("\xff\xfe") || start.starts_with("\xfe\xff") ||
      start.substr(0, 2).find('\0') != std::string_view::npos)
    reader_.refuse("the file is binary or in UTF-16; save it as UTF-8");
  if (start.starts_with("\xef\xbb\xbf")) reader_ = {input_.name(), start.substr(3), 0};
  read_banner();
  if (header_.field == Field::complex && !is_complex(dtype))
    reader_.refuse("the values are complex; read them with a std::complex type");
  reader_.skip_line();
  read_sizes();
}

bool Parser::find_line(bool skips_comments) {
  while (!reader_.find_line(skips_comments)) {
    reader_ = {input_.name(), input_.next_block(reader_.lines_passed()), reader_.lines_passed()};
    if (reader_.rest().empty()) return false;
  }
  return true;
}

void Parser::read_banner() {
  if (!find_line(false)) refuse_at_end("the file is empty");
  const auto choose = [&](const char* what, std::initializer_list<std::string_view> names) {
    const std::string word = reader_.keyword();
    std::string all;
    for (const std::string_view& name : names) {
      if (name == word) return &name - names.begin();
      all += text(all.empty() ? "" : ", ", name);
    }
    reader_.refuse(text(what, " is '", word, "', but must be one of ", all));
  };
  if (const std::string banner = reader_.keyword(); banner != "%%matrixmarket" && banner != "%matrixmarket")
    reader_.refuse(text("a Matrix Market file starts with '%%MatrixMarket', not '", banner, "'"));
  header_.is_vector = choose("the object", {"matrix", "vector"}) == 1;
  header_.is_array = choose("the format", {"coordinate", "array"}) == 1;
  const auto field =
      choose("the field", {"real", "complex", "pattern", "integer", "double", "float", "unsigned-integer"});
  header_.field = field <= 2 ? static_cast<Field>(field) : Field::real;
  header_.symmetry =
      static_cast<Symmetry>(choose("the symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"}));
  if (header_.is_array && header_.field == Field::pattern) reader_.refuse("an array can't be a pattern");
}

void Parser::read_sizes() {
  if (!find_line(true)) refuse_at_end("the file ends before its size line");
  header_.line = reader_.lines_passed() + 1;
  const Index rows = header_.rows = reader_.index("the row count");
  if (!header_.is_vector) header_.cols = reader_.index("the column count");
  if (!header_.is_array) header_.entries = reader_.index("the entry count");
  reader_.end_line();
  if (rows < 0 || header_.cols < 0 || header_.entries < 0 || greater(rows, header_.cols) > largest_dimension)
    refuse_sizes(text("sizes can't be negative, and rows and columns are at most ", largest_dimension));
  if (header_.symmetry != Symmetry::general && rows != header_.cols)
    refuse_sizes(text("a ", rows, " x ", header_.cols, " matrix can't have a symmetry"));
  if (header_.is_array)
    header_.entries = header_.symmetry == Symmetry::general
                          ? rows * header_.cols
                          : rows * (rows + (header_.symmetry == Symmetry::skew ? -1 : 1)) / 2;
}

template <class T>
std::vector<EntryList<T>> Parser::read_entries() {
  std::vector<EntryList<T>> lists;
  Index count = 0;
  while (find_line(true)) {
    const std::vector<std::string_view> parts = split_lines(reader_.rest());
    const std::size_t first = lists.size();
    lists.resize(first + parts.size());
    std::vector<Index> lines(parts.size(), -1);
#pragma omp parallel for schedule(dynamic) if (parts.size() > 1)
    for (std::size_t k = 0; k < parts.size(); ++k) {
      try {
        LineReader part(input_.name(), parts[k], 0);
        lists[first + k] = read_lines<T>(part, header_, header_.entries);
        lines[k] = part.lines_passed();
      } catch (const std::exception&) {
        lines[k] = -1;
      }
    }
    for (std::size_t k = 0; k < parts.size(); ++k) {
      // A part that failed is read again, now that its first line and entry are known, to name the right
      // ones.
      if (lines[k] < 0 || lists[first + k].count > header_.entries - count) {
        reader_ = {input_.name(), parts[k], reader_.lines_passed()};
        lists[first + k] = read_lines<T>(reader_, header_, header_.entries - count);
      } else {
        reader_ = {input_.name(), {}, reader_.lines_passed() + lines[k]};
      }
      count += lists[first + k].count;
    }
  }
  if (count < header_.entries)
    refuse_at_end(text("the file ends after ", count, " of its ", header_.entries, " entries"));
  return lists;
}

template std::vector<EntryList<float>> Parser::read_entries();
template std::vector<EntryList<double>> Parser::read_entries();
template std::vector<EntryList<Complex<float>>> Parser::read_entries();
template std::vector<EntryList<Complex<double>>> Parser::read_entries();

void Parser::refuse_sizes(const std::string& cause) const {
  LineReader(input_.name(), {}, header_.line - 1).refuse(cause);
}

void Parser::refuse_at_end(const std::string& cause) const {
  LineReader(input_.name(), {}, greater<Index>(reader_.lines_passed() - 1, 0)).refuse(cause);
}

}  // namespace lacuna::detail
