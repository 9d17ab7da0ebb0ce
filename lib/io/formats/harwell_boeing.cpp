// Harwell-Boeing and Rutherford-Boeing files: a header, and then CSC arrays in Fortran's fixed widths.
#include <algorithm>
#include <cmath>

#include "io/formats/contents.hpp"
#include "io/formats/table_text.hpp"

namespace lacuna::detail {
namespace {

/// Such as (16I5) or (1P,4D20.12).
struct FortranFormat {
  Index per_line = 1;
  Index width = 0;
  Index scale = 0;  // A number without an exponent was multiplied by this power of 10.
};

class HarwellBoeingReader {
 public:
  HarwellBoeingReader(ByteInput& bytes, const Request& request) : text_(bytes), request_(request) {}

  Contents read() {
    read_header();
    if (request_.kind != Kind::vector || right_sides_ == 0)
      request_.check_sizes(location_, header_, header_.entries);
    return dispatch(request_.type_for(location_, header_.field == Field::complex), [&]<class T>(T) {
      EntryLists<T> lists(1);
      lists[0].count = header_.entries;
      lists[0].cells = read_cells();
      if (header_.field != Field::pattern) lists[0].values = read_values<T>(2, header_.entries, "values");
      if (request_.kind != Kind::vector || right_sides_ == 0)
        return Contents{location_, header_, std::move(lists)};
      if (!has_full_right_sides_)
        text_.refuse("the right-hand sides are in sparse form, which Lacuna doesn't read");
      Header sides = sparse_header(location_, {header_.rows, right_sides_}, header_.rows * right_sides_,
                                   request_.for_right_side());
      sides.is_array = true;
      lists[0] = {sides.entries, {}, read_values<T>(3, sides.entries, "values of the right-hand side")};
      return Contents{location_, sides, std::move(lists), true};
    });
  }

 private:
  LineReader header_line() {
    if (!text_.next_line()) text_.refuse("the file ends inside its header");
    return text_.reader_of(text_.whole_line());
  }

  void read_header() {
    header_line();
    header_line();
    TableFields counts;
    split_fields(text_.whole_line(), ' ', counts);
    const bool has_right_sides = counts.size() > 4 && text_.index(counts[4], "the count of lines") > 0;

    LineReader sizes = header_line();
    location_ = sizes.location();
    const std::string type = sizes.keyword();
    if (type.size() != 3 || type[2] != 'a')
      sizes.refuse(
          "the file holds unassembled elements, which Lacuna doesn't read; get the assembled matrix");
    header_.field = type[0] == 'c'                     ? Field::complex
                    : type[0] == 'p' || type[0] == 'q' ? Field::pattern
                                                       : Field::real;
    header_.symmetry = type[1] == 's'   ? FileSymmetry::symmetric
                       : type[1] == 'h' ? FileSymmetry::hermitian
                       : type[1] == 'z' ? FileSymmetry::skew
                                        : FileSymmetry::general;
    header_.rows = sizes.index("the row count");
    header_.cols = sizes.index("the column count");
    header_.entries = sizes.index("the entry count");
    if (std::min({header_.rows, header_.cols, header_.entries}) < 0 ||
        greater(header_.rows, header_.cols) > largest_dimension ||
        header_.entries > largest_dimension * largest_dimension / 2)
      sizes.refuse(text("sizes can't be negative, and rows and columns are at most ", largest_dimension));
    if (header_.symmetry != FileSymmetry::general && header_.rows != header_.cols)
      sizes.refuse(text("a ", header_.rows, " x ", header_.cols, " matrix can't have a symmetry"));

    header_line();
    read_formats();
    if (!has_right_sides) return;
    LineReader sides = header_line();
    has_full_right_sides_ = sides.keyword().starts_with('f');
    while (!sides.rest_of_line().empty() && right_sides_ == 0) {
      const std::string word = sides.keyword();  // The type's three letters may have a gap.
      if (is_plain_integer(word))
        right_sides_ = lesser(text_.index(word, "the count of right-hand sides"), largest_dimension);
    }
  }

  void read_formats() {
    std::string line = lower_case(text_.whole_line());
    std::erase(line, ' ');
    Index depth = 0;
    Index number = 0;
    Index sign = 1;
    Index* pending = nullptr;  // Where the digits after a letter go.
    for (const char c : line) {
      if (c >= '0' && c <= '9') {
        number = lesser<Index>(10 * number + (c - '0'), 1 << 20);
        continue;
      }
      if (pending != nullptr) *std::exchange(pending, nullptr) = number;
      if (c == '(' && depth++ == 0) formats_.emplace_back();
      if (depth > 0) {
        FortranFormat& format = formats_.back();
        const bool is_number =
            std::string_view("iedfg").find(c) != std::string_view::npos && format.width == 0;
        if (c == 'p') format.scale = sign * number;
        if ((is_number || (c == '(' && depth > 1)) && number > 0) format.per_line = number;
        if (is_number) pending = &format.width;
        if (c == ')') --depth;
      }
      sign = c == '-' ? -1 : 1;
      number = 0;
    }
  }

  /// Calls visit(field) for each of an array's numbers. SciPy and others write narrower fields than they
  /// declare, so the widths count only where the numbers touch.
  template <class Visit>
  void each_field(std::size_t array, Index count, const char* what, Visit visit) {
    if (count > 0 && (array >= formats_.size() || formats_[array].width == 0))
      fail<ParseError>(text_.name(), ":4: there is no Fortran format for the ", what);
    TableFields fields;
    for (Index done = 0; done < count; done += std::ssize(fields)) {
      if (!text_.next_line()) text_.refuse(text("the file ends after ", done, " of its ", count, " ", what));
      const std::string_view line = text_.whole_line();
      const Index width = formats_[array].width;
      const Index expected = lesser(formats_[array].per_line, count - done);
      split_fields(line, ' ', fields);
      if (fields.empty()) continue;
      const bool fills_widths =
          std::ssize(line.substr(0, line.find_last_not_of(' ') + 1)) == expected * width;
      const bool touch = std::ssize(fields) != expected ||
                         (fills_widths && std::ranges::any_of(fields, [&](std::string_view word) {
                            return std::ssize(word) > width;
                          }));
      // The widths also show a file that was cut inside its last number.
      if ((touch || !text_.has_line_end()) && std::ssize(line) < expected * width)
        text_.refuse(text("the line should have ", expected, " ", what, " of ", width, " characters each"));
      if (touch) {
        fields.clear();
        for (Index k = 0; k < expected; ++k) fields.push_back(line.substr(k * width, width));
      }
      for (const std::string_view field : fields) visit(field);
    }
  }

  std::vector<Cell> read_cells() {
    std::vector<Index> starts;
    each_field(0, header_.cols + 1, "column pointers", [&](std::string_view field) {
      const Index start = text_.index(field, "the column pointer") - 1;
      if (starts.empty() ? start != 0 : start < starts.back() || start > header_.entries)
        text_.refuse(text("the column pointers must ascend from 1 to ", header_.entries + 1));
      starts.push_back(start);
    });
    if (starts.back() != header_.entries)
      text_.refuse(text("the column pointers end at ", starts.back() + 1, ", but there are ", header_.entries,
                        " entries"));
    std::vector<Cell> cells;
    std::int32_t col = 0;
    each_field(1, header_.entries, "row indices", [&](std::string_view field) {
      while (starts[col + 1] <= std::ssize(cells)) ++col;
      const Index row = text_.index(field, "the row index");
      if (row < 1 || row > header_.rows)
        text_.refuse(text("the row index ", row, " is outside 1 to ", header_.rows));
      cells.push_back({static_cast<std::int32_t>(row - 1), col});
    });
    return cells;
  }

  template <class T>
  std::vector<T> read_values(std::size_t array, Index count, const char* what) {
    using R = RealPart<T>;
    const Index parts = header_.field == Field::complex ? 2 : 1;
    std::vector<R> numbers;
    each_field(array, parts * count, what, [&](std::string_view field) {
      std::string word(field);
      std::erase(word, ' ');  // Old compilers wrote 1.0E 02.
      const bool has_exponent = word.find_first_not_of("0123456789.", 1) != std::string::npos;
      const double scale = has_exponent ? 1 : std::pow(10.0, formats_[array].scale);
      numbers.push_back(static_cast<R>(text_.number<R>(word, "the value") / scale));
    });
    std::vector<T> values(count);
    for (Index k = 0; k < count; ++k)
      values[k] = convert<T>(Complex<R>{numbers[parts * k], parts == 2 ? numbers[2 * k + 1] : 0});
    return values;
  }

  TableText text_;
  const Request& request_;
  Header header_;
  std::string location_;
  std::vector<FortranFormat> formats_;  // Of the pointers, the indices, the values and the right-hand sides.
  Index right_sides_ = 0;
  bool has_full_right_sides_ = false;
};

}  // namespace

/// The third line starts with three letters, for the values, the symmetry and the assembly, and the fourth
/// with a format.
bool is_harwell_boeing(ByteInput& input) {
  constexpr std::size_t first_lines = 1024;
  LineReader reader(input.name(), input.peek(first_lines), 0);
  reader.skip_line();
  reader.skip_line();
  const std::string type = reader.keyword();
  reader.skip_line();
  const auto has = [&](std::size_t position, std::string_view letters) {
    return letters.find(type[position]) != std::string_view::npos;
  };
  return type.size() == 3 && has(0, "rcipq") && has(1, "ushzr") && has(2, "ae") &&
         reader.keyword().starts_with('(');
}

Contents read_harwell_boeing(ByteInput& input, const Request& request) {
  return HarwellBoeingReader(input, request).read();
}

}  // namespace lacuna::detail
