#include "io/formats/parser.hpp"

#include <omp.h>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

[[noreturn]] void refuse_index(const LineReader& reader, const char* what, Index index, Index extent,
                               Index base) {
  reader.refuse(text(what, " ", index, " is outside ", base, " to ", extent + base - 1,
                     index == 0 && base == 1 ? "; Matrix Market counts from 1" : ""));
}

[[gnu::always_inline]] inline std::int32_t read_index(LineReader& reader, const char* what, Index extent,
                                                      Index base) {
  const Index index = reader.index(what);
  if (index < base || index >= extent + base) refuse_index(reader, what, index, extent, base);
  return static_cast<std::int32_t>(index - base);
}

template <class T>
EntryList<T> read_lines(LineReader& reader, const Header& header, const AmgxOptions& amgx, Index most) {
  const std::size_t usual_line_bytes = header.field == Field::pattern ? 10 : 16;
  EntryList<T> list;
  const std::size_t expected = reader.rest().size() / usual_line_bytes;
  list.values.reserve(header.field == Field::pattern ? 0 : expected);
  list.cells.reserve(header.is_array ? 0 : expected);
  for (; reader.find_line(); ++list.count) {
    if (list.count == most && amgx.has_more()) break;
    if (list.count == most)
      reader.refuse(text("there are more than the ", header.entries, " entries that the size line gives"));
    if (!header.is_array) {
      const std::int32_t row = read_index(reader, "the row index", header.rows, amgx.base);
      list.cells.push_back(
          {row, header.is_vector ? 0 : read_index(reader, "the column index", header.cols, amgx.base)});
    }
    Complex<RealPart<T>> value{1, 0};
    if (header.field != Field::pattern) value.re = reader.number<RealPart<T>>("the value");
    if (header.field == Field::complex) value.im = reader.number<RealPart<T>>("the imaginary part");
    if (header.symmetry == FileSymmetry::skew && !header.is_array &&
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

Parser::Parser(ByteInput& bytes, const Request& request)
    : request_(request), input_(bytes), reader_(reader_of(input_.next_block(0), 0)) {
  find_banner();
  read_banner();
  dtype_ = request.type_for(reader_.location(), header_.field == Field::complex);
  reader_.skip_line();
  read_sizes();
}

bool Parser::find_line(bool skips_comments) {
  while (!reader_.find_line(skips_comments)) {
    reader_ = reader_of(input_.next_block(reader_.lines_passed()), reader_.lines_passed());
    if (reader_.rest().empty()) return false;
  }
  return true;
}

/// A title may come first.
void Parser::find_banner() {
  constexpr int most_title_lines = 100;
  if (!find_line(false)) refuse_at_end("the file is empty");
  const std::string location = reader_.location();
  const std::string first_line = printable(reader_.rest_of_line(), 40);
  for (int line = 0; line < most_title_lines && find_line(false); ++line) {
    const std::string word = reader_.keyword();
    if (word == "%%matrixmarket" || word == "%matrixmarket") return;
    read_comment(word);
  }
  fail<ParseError>(location, ": a Matrix Market file starts with '%%MatrixMarket', not '", first_line, "'");
}

void Parser::read_banner() {
  const auto choose = [&](const char* what, std::initializer_list<std::string_view> names) {
    const std::string word = reader_.keyword();
    std::string all;
    for (const std::string_view& name : names) {
      if (name == word) return &name - names.begin();
      all += text(all.empty() ? "" : ", ", name);
    }
    reader_.refuse(text(what, " is '", word, "', but must be one of ", all));
  };
  header_.is_vector = choose("the object", {"matrix", "vector"}) == 1;
  header_.is_array = choose("the format", {"coordinate", "array"}) == 1;
  const auto field =
      choose("the field", {"real", "complex", "pattern", "integer", "double", "float", "unsigned-integer"});
  header_.field = field <= 2 ? static_cast<Field>(field) : Field::real;
  header_.symmetry = static_cast<FileSymmetry>(
      choose("the symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"}));
  if (header_.is_array && header_.field == Field::pattern) reader_.refuse("an array can't be a pattern");
}

void Parser::read_sizes() {
  for (;; read_comment(reader_.keyword())) {
    if (!find_line(false)) refuse_at_end("the file ends before its size line");
    if (!reader_.rest().starts_with('%')) break;
  }
  sizes_location_ = reader_.location();
  const auto refuse_sizes = [&](const std::string& cause) { fail<ParseError>(sizes_location_, ": ", cause); };
  // Where commas don't separate, one in a number may be a decimal mark, and must be noticed.
  const std::string_view line = reader_.rest_of_line().substr(0, reader_.rest_of_line().find('%'));
  blanks_ = Blanks(line.substr(lesser(line.find_first_of(table_separators), line.size()), 1));
  const Index rows = header_.rows = reader_.index("the row count");
  if (!header_.is_vector) header_.cols = reader_.index("the column count");
  if (!header_.is_array) header_.entries = reader_.index("the entry count");
  reader_.end_line();
  if (rows < 0 || header_.cols < 0 || header_.entries < 0 || greater(rows, header_.cols) > largest_dimension)
    refuse_sizes(text("sizes can't be negative, and rows and columns are at most ", largest_dimension));
  if (header_.symmetry != FileSymmetry::general && rows != header_.cols)
    refuse_sizes(text("a ", rows, " x ", header_.cols, " matrix can't have a symmetry"));
  if (header_.is_array)
    header_.entries = header_.symmetry == FileSymmetry::general
                          ? rows * header_.cols
                          : rows * (rows + (header_.symmetry == FileSymmetry::skew ? -1 : 1)) / 2;
}

template <class T>
EntryLists<T> Parser::read_entries() {
  EntryLists<T> lists;
  Index count = 0;
  const auto is_at_amgx_parts = [&] { return amgx_.has_more() && count == header_.entries; };
  while (!is_at_amgx_parts() && find_line(true)) {
    const std::vector<std::string_view> parts = split_lines(reader_.rest());
    const std::size_t first = lists.size();
    lists.resize(first + parts.size());
    std::vector<Index> lines(parts.size(), -1);
#pragma omp parallel for schedule(dynamic) if (parts.size() > 1)
    for (std::size_t k = 0; k < parts.size(); ++k) {
      try {
        LineReader part = reader_of(parts[k], 0);
        lists[first + k] = read_lines<T>(part, header_, amgx_, header_.entries);
        if (part.rest().empty()) lines[k] = part.lines_passed();
      } catch (const std::exception&) {
        lines[k] = -1;
      }
    }
    for (std::size_t k = 0; k < parts.size(); ++k) {
      // A part that failed is read again, now that its first line and entry are known, to name the right
      // ones.
      if (lines[k] < 0 || lists[first + k].count > header_.entries - count) {
        reader_ = reader_of(parts[k], reader_.lines_passed());
        lists[first + k] = read_lines<T>(reader_, header_, amgx_, header_.entries - count);
      } else {
        reader_ = reader_of(parts[k].substr(parts[k].size()), reader_.lines_passed() + lines[k]);
      }
      count += lists[first + k].count;
      if (!is_at_amgx_parts()) continue;
      reader_ = reader_of({reader_.rest().begin(), parts.back().end()}, reader_.lines_passed());
      lists.resize(first + k + 1);
      break;
    }
  }
  if (count < header_.entries)
    refuse_at_end(text("the file ends after ", count, " of its ", header_.entries, " entries"));
  return lists;
}

Contents Parser::read_contents() {
  if (request_.kind != Kind::vector || !amgx_.has_right_side)
    request_.check_sizes(sizes_location_, header_, header_.entries + (amgx_.has_diagonal ? header_.rows : 0));
  return dispatch(dtype_, [&]<class T>(T) {
    return amgx_.has_more() ? with_amgx_parts(read_entries<T>())
                            : Contents{sizes_location_, header_, read_entries<T>()};
  });
}

/// A misspelt banner counts too, or the entries would pass for a table.
bool is_matrix_market(ByteInput& input) {
  constexpr std::size_t longest_title = 1 << 14;
  const std::string start = lower_case(input.peek(longest_title));
  const auto has = [&](const char* words) { return start.find(words) != std::string::npos; };
  return has("%matrixmarket") || has("matrixmarket matrix ") ||
         (has("%%") && (has("matrix coordinate ") || has("matrix array ")));
}

Contents read_matrix_market(ByteInput& input, const Request& request) {
  return Parser(input, request).read_contents();
}

void Parser::refuse_at_end(const std::string& cause) const {
  LineReader(input_.name(), {}, greater<Index>(reader_.lines_passed() - 1, 0)).refuse(cause);
}

}  // namespace lacuna::detail
