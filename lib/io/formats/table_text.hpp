#pragma once

#include <vector>

#include "io/streams/line_reader.hpp"
#include "io/streams/text_input.hpp"

// What edge lists and plain tables share: lines, comments, fields and titles.
namespace lacuna::detail {

using TableFields = std::vector<std::string_view>;

/// A line's fields, without blanks and quotation marks around them. A space as the separator stands for any
/// white space.
void split_fields(std::string_view line, char separator, TableFields& fields);

/// Those that aren't empty.
TableFields filled_fields(std::string_view line, char separator);

bool is_plain_integer(std::string_view field);

/// Whether it is a number, a damaged one, or a mark for a missing one.
bool looks_like_value(std::string_view field);

/// Whether these are 0, 1, 2 and so on, as pandas heads columns that have no names.
bool is_column_numbering(const TableFields& filled);

/// A line above the first row of data.
struct TitleLine {
  std::string text;
  std::string whole;  // With the comment at its end, which may be part of a name.
  Index number;
  bool is_comment;
  bool is_declared;  // The caller has said that it is a heading.
};

/// Text, one line at a time. Errors name the current line.
class TableText {
 public:
  explicit TableText(ByteInput& bytes) : input_(bytes), lines_(input_.name(), {}, 0) {}

  const std::string& name() const { return input_.name(); }

  /// False at the end.
  bool next_line();
  Index line_number() const { return lines_.lines_passed(); }
  std::string_view whole_line() const { return whole_; }
  bool has_line_end() const { return whole_.data() + whole_.size() != lines_.rest().data(); }

  /// Moves to the next line that has more than spaces, and finds its comment.
  bool next_row();
  /// Without a comment at its end.
  std::string_view row() const { return row_; }
  bool is_comment() const { return is_comment_; }
  bool has_only_separators() const { return has_only_separators_; }

  /// Adds the line to titles(). Throws ParseError, with the `cause`, if there are too many or it is binary.
  void keep_as_title(bool is_declared, const char* cause);
  const std::vector<TitleLine>& titles() const { return titles_; }
  /// Null if there are only comments.
  const TitleLine* last_title() const;

  /// Throws ParseError if the title may be a damaged row of a table that has this many columns.
  void check_title(const TitleLine& title, char separator, std::size_t columns, const char* rule) const;
  [[noreturn]] void refuse_title(const TitleLine& title, const char* rule) const;

  LineReader reader_of(std::string_view part) const { return {name(), part, line_number() - 1}; }

  Index index(std::string_view field, const char* what) const {
    return whole_field(field, [&](LineReader& reader) { return reader.index(what); });
  }
  template <std::floating_point Number>
  Number number(std::string_view field, const char* what) const {
    return whole_field(field, [&](LineReader& reader) { return reader.number<Number>(what); });
  }

  [[noreturn]] void refuse(const std::string& cause) const { refuse_at(line_number(), cause); }
  [[noreturn]] void refuse_at(Index line, const std::string& cause) const {
    fail<ParseError>(name(), ":", greater<Index>(line, 1), ": ", cause);
  }

 private:
  template <class Parse>
  std::invoke_result_t<Parse, LineReader&> whole_field(std::string_view field, Parse parse) const {
    LineReader reader = reader_of(field);
    const auto value = parse(reader);
    if (reader.find_line(false)) refuse(text("the field '", printable(field), "' isn't one number"));
    return value;
  }

  TextInput input_;
  LineReader lines_;
  std::string_view whole_;
  std::string_view row_;
  bool is_comment_ = false;
  bool has_only_separators_ = false;
  std::vector<TitleLine> titles_;
  Index title_count_ = 0;  // Without the comments.
};

/// Several tabs in a row may line up a column, or stand around a missing value. They are harmless if every
/// row has its values in the same fields, or if the values line up and the rows' numbers of tabs differ.
class TabbedRows {
 public:
  /// Looks at this many values of the current row. Throws ParseError if one may be missing.
  void check_row(const TableText& lines, std::size_t columns);
  void check_end(const TableText& lines) const;

 private:
  /// Where a value's field starts, if tab stops are 4 or 8 apart.
  struct FieldStart {
    std::size_t field = 0;
    std::size_t narrow = 0;
    std::size_t wide = 0;
  };

  [[noreturn]] void refuse(const TableText& lines) const;

  std::vector<FieldStart> first_;
  Index first_line_ = 0;
  std::size_t first_tabs_ = 0;
  Index shifted_line_ = 0;  // The first whose values are in other fields.
  bool lines_up_narrow_ = true;
  bool lines_up_wide_ = true;
  bool has_equal_tabs_ = true;
};

}  // namespace lacuna::detail
