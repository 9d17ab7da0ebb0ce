#include "io/formats/table_text.hpp"

#include <algorithm>

namespace lacuna::detail {
namespace {

constexpr Blanks any_table_separator(table_separators);

bool is_ascii_digit(char c) { return c >= '0' && c <= '9'; }
bool is_ascii_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

/// A spreadsheet's #N/A, #REF! or #NAME?, in any language, or the #### of a number that didn't fit its cell.
bool starts_with_error_value(std::string_view rest) {
  const std::string_view word(rest.begin(),
                              std::ranges::find_if(rest, [](char c) { return any_table_separator.has(c); }));
  if (word.size() < 3 || word[0] != '#' ||
      std::ranges::any_of(word, [](char c) { return c >= 'a' && c <= 'z'; }))
    return false;
  if (word.find_first_not_of('#') == std::string_view::npos)
    return std::ranges::none_of(rest, is_ascii_letter) && std::ranges::any_of(rest, is_ascii_digit) &&
           rest.substr(word.size()).find('#') == std::string_view::npos;
  if (!is_ascii_letter(word[1]) && (word[1] & 0x80) == 0) return false;
  return word.back() == '!' || word.back() == '?' ||
         (word.size() <= 6 && word.find('/') != std::string_view::npos) || word == "#NV" || word == "#NB" ||
         word == "#NA" || word == "#NAN";
}

/// Fortran fills a field with stars if the number doesn't fit, and the next may follow without a space.
bool is_overflow_mark(std::string_view field) {
  return field.starts_with('*') && std::ranges::none_of(field, is_ascii_letter);
}

/// It starts with a blank and a #, outside quotation marks.
std::string_view without_comment(std::string_view line) {
  bool is_quoted = false;
  for (std::size_t k = 0; k < line.size(); ++k) {
    is_quoted = is_quoted != (line[k] == '"');
    if (line[k] != '#' || is_quoted || k == 0 || (line[k - 1] != ' ' && line[k - 1] != '\t')) continue;
    const bool ends_name = line.substr(k + 1, 1).find_first_of(",;|\t") == 0;
    if (!ends_name && !starts_with_error_value(line.substr(k))) return line.substr(0, k - 1);
  }
  return line;
}

}  // namespace

void split_fields(std::string_view line, char separator, TableFields& fields) {
  fields.clear();
  const auto add = [&](std::string_view field) {
    while (!field.empty() && white_space.has(field.front())) field.remove_prefix(1);
    while (!field.empty() && white_space.has(field.back())) field.remove_suffix(1);
    if (separator != ' ' || !field.empty()) fields.push_back(field);
  };
  bool is_quoted = false;
  std::size_t first = 0;
  for (std::size_t k = 0; k < line.size(); ++k) {
    is_quoted = is_quoted != (line[k] == '"');
    if (is_quoted || (line[k] != separator && (separator != ' ' || line[k] != '\t'))) continue;
    add(line.substr(first, k - first));
    first = k + 1;
  }
  add(line.substr(first));
}

TableFields filled_fields(std::string_view line, char separator) {
  TableFields fields;
  split_fields(line, separator, fields);
  std::erase(fields, "");
  return fields;
}

bool is_plain_integer(std::string_view field) {
  if (field.starts_with('-')) field.remove_prefix(1);
  return !field.empty() && std::ranges::all_of(field, is_ascii_digit);
}

bool looks_like_value(std::string_view field) {
  constexpr std::size_t longest_prefix = 4;  // A sign and a currency, in UTF-8.
  const std::size_t digit = field.find_first_of("0123456789");
  if (digit <= longest_prefix && std::ranges::none_of(field.substr(0, digit), is_ascii_letter)) return true;
  if (field >= "\uff10" && field < "\uff1a") return true;  // Full-width digits.
  const std::string word = lower_case(field.substr(lesser(field.find_first_not_of("(+-"), field.size())));
  for (const char* mark : {"", "?", ".", "na", "n/a", "<na>", "nan", "nanq", "nans", "null", "none",
                           "missing", "inf", "infinity", "true", "false", "\u2013", "\u2014"}) {
    if (word == mark) return !field.empty();
  }
  for (const char* start : {"nan(", "nan+", "nan-", "inf+", "inf-"}) {
    if (word.starts_with(start)) return true;
  }
  return starts_with_error_value(field);
}

bool is_column_numbering(const TableFields& filled) {
  for (std::size_t k = 0; k < filled.size(); ++k) {
    if (filled[k] != std::to_string(k)) return false;
  }
  return !filled.empty();
}

bool TableText::next_line() {
  if (lines_.rest().empty()) lines_ = {name(), input_.next_block(line_number()), line_number()};
  if (lines_.rest().empty()) return false;
  const std::string_view rest = lines_.rest();
  lines_.skip_line();
  whole_ = rest.substr(0, rest.size() - lines_.rest().size());
  while (whole_.ends_with('\n') || whole_.ends_with('\r')) whole_.remove_suffix(1);
  return true;
}

bool TableText::next_row() {
  while (next_line()) {
    // Files that were joined each have their byte-order mark, and DOS ended a file with Ctrl-Z.
    if (whole_.starts_with("\xef\xbb\xbf")) whole_.remove_prefix(3);
    if (whole_.ends_with('\x1a')) whole_.remove_suffix(1);
    if (whole_.find_first_not_of(" \v\f") == std::string_view::npos) continue;
    const std::string_view rest(
        std::ranges::find_if(whole_, [](char c) { return !any_table_separator.has(c); }), whole_.end());
    has_only_separators_ = rest.empty();
    is_comment_ = rest.starts_with('%') || (rest.starts_with('#') && !starts_with_error_value(rest));
    if (is_comment_ && lower_case(rest.substr(0, 14)).find("%matrixmarket") != std::string::npos)
      refuse("this is a Matrix Market file; read it with read_sparse");
    row_ = is_comment_ ? rest.substr(1) : without_comment(whole_);
    return true;
  }
  return false;
}

void TableText::keep_as_title(bool is_declared, const char* cause) {
  constexpr Index most_titles = 100;
  constexpr std::size_t most_kept = 1000;  // Of comments, only the last can be headings.
  if (whole_.find('\0') != std::string_view::npos)
    refuse("this is a binary file, in no format that Lacuna reads");
  if (!is_comment_ && ++title_count_ > most_titles) refuse(cause);
  if (titles_.size() == most_kept) titles_.erase(std::ranges::find(titles_, true, &TitleLine::is_comment));
  titles_.push_back(
      {std::string(row_), std::string(is_comment_ ? row_ : whole_), line_number(), is_comment_, is_declared});
}

const TitleLine* TableText::last_title() const {
  const auto found = std::ranges::find(titles_.rbegin(), titles_.rend(), false, &TitleLine::is_comment);
  return found != titles_.rend() ? &*found : nullptr;
}

void TableText::check_title(const TitleLine& title, char separator, std::size_t columns,
                            const char* rule) const {
  if (title.is_comment || title.is_declared) return;
  const TableFields fields = filled_fields(title.text, separator);
  const auto is_value = [](std::string_view field) {
    return looks_like_value(field) || is_overflow_mark(field);
  };
  if (std::ranges::all_of(fields, is_value) || looks_like_value(fields.front()) ||
      (fields.size() == columns && std::ranges::any_of(fields, is_value)))
    refuse_title(title, rule);
}

void TableText::refuse_title(const TitleLine& title, const char* rule) const {
  const bool is_first = &title == &*std::ranges::find(titles_, false, &TitleLine::is_comment);
  refuse_at(title.number, text("'", printable(title.text), "' may be a title or a damaged row; ", rule,
                               ". If it is a title, start it with #",
                               is_first ? ", or set the option heading to true" : ""));
}

void TabbedRows::check_row(const TableText& lines, std::size_t columns) {
  const bool is_first = first_line_ == 0;
  FieldStart start;
  std::size_t length = 0;
  std::size_t column = 0;
  bool is_filled = false;
  for (const char c : lines.row()) {
    if (c == '\t') {
      start = {start.field + 1, (start.narrow + length) / 4 * 4 + 4, (start.wide + length) / 8 * 8 + 8};
      length = 0;
      is_filled = false;
      continue;
    }
    ++length;
    if (is_filled || white_space.has(c) || column == columns) continue;
    is_filled = true;
    if (column == first_.size()) first_.push_back(start);
    const FieldStart& expected = first_[column++];
    if (start.field != expected.field && shifted_line_ == 0) shifted_line_ = lines.line_number();
    lines_up_narrow_ &= start.narrow == expected.narrow;
    lines_up_wide_ &= start.wide == expected.wide;
  }
  if (is_first) {
    first_line_ = lines.line_number();
    first_tabs_ = start.field;
  }
  has_equal_tabs_ &= start.field == first_tabs_;
  if (shifted_line_ > 0 && !lines_up_narrow_ && !lines_up_wide_) refuse(lines);
}

void TabbedRows::check_end(const TableText& lines) const {
  if (shifted_line_ > 0 && has_equal_tabs_) refuse(lines);
}

void TabbedRows::refuse(const TableText& lines) const {
  lines.refuse_at(shifted_line_, text("a value is missing, since this line and line ", first_line_,
                                      " have theirs between different tabs; if the tabs only space the "
                                      "values out, replace them with spaces"));
}

}  // namespace lacuna::detail
