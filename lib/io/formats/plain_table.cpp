// Rows of numbers, as numpy.savetxt, pandas, R, MATLAB and spreadsheets write them.
#include <algorithm>
#include <cmath>

#include "io/formats/contents.hpp"
#include "io/formats/table_text.hpp"

namespace lacuna::detail {
namespace {

/// A comma comes late, since beside another separator it is a decimal mark, and must be noticed.
char separator_in(std::string_view row) {
  TableFields fields;
  for (const char separator : {';', '|', '\t', ','}) {
    split_fields(row, separator, fields);
    // A tab beside a comma, or before a line of spaced numbers, only lines things up.
    if (separator == '\t' &&
        (row.find(",\t") != std::string_view::npos || filled_fields(row, '\t').size() < 2))
      continue;
    if (fields.size() > 1) return separator;
  }
  return ' ';
}

template <class R>
class TableParser {
 public:
  TableParser(ByteInput& bytes, const Request& request)
      : text_(bytes), request_(request), heading_(request.options.heading) {}

  Contents read() {
    while (text_.next_row()) {
      if (text_.has_only_separators()) {
        if (separator_ != '\t' && text_.row().find_first_not_of(" \t") == std::string_view::npos) continue;
        // pandas writes a lone column's missing value as "".
        if (rows_ > 0 && text_.row() == "\"\"") text_.refuse("the value is missing");
        if (empty_row_ == 0 && (rows_ > 0 || text_.row() == "\"\"")) empty_row_ = text_.line_number();
      } else if (!text_.is_comment() && (rows_ > 0 || starts_table())) {
        read_row();
      }
    }
    if (rows_ == 0 && text_.last_title() == nullptr) text_.refuse("the file is empty, or has only comments");
    if (rows_ == 0)
      text_.refuse_at(text_.last_title()->number,
                      text(no_table, "; the last is '", printable(text_.last_title()->text), "'"));
    tabs_.check_end(text_);
    if (!heading_) refuse_other_readings();
    return contents();
  }

 private:
  static constexpr const char* no_table =
      "this isn't a Matrix Market file, which starts with '%%MatrixMarket', and no line has only numbers";

  /// pandas and R give the column of row labels no name.
  bool has_labels_under(std::string_view heading) const {
    TableFields names;
    split_fields(heading, separator_, names);
    if (names.empty() || fields_.size() < 2 || fields_[0].empty()) return false;
    if (names.size() + 1 == fields_.size())
      return text_.row().starts_with('"') && !text_.row().ends_with('"') && !fields_.back().empty();
    return names.size() == fields_.size() && names[0].empty() &&
           filled_fields(heading, separator_).size() + 1 == filled_fields(text_.row(), separator_).size();
  }

  /// Whether the current line is the first row of data. If not, it is kept as a title.
  bool starts_table() {
    const TitleLine* above = text_.last_title();
    separator_ = separator_in(text_.row());
    split_fields(text_.row(), separator_, fields_);
    has_labels_ = above != nullptr && has_labels_under(above->text);
    TableFields filled = filled_fields(text_.row(), separator_);
    const bool heads_labels = !heading_ && fields_.size() > 1 && fields_[0].empty() &&
                              is_column_numbering(filled) && above == nullptr;
    const bool is_declared = heading_ == true && above == nullptr;
    if (has_labels_) filled.erase(filled.begin());
    if (heading_ != false &&
        (is_declared || heads_labels || !std::ranges::all_of(filled, looks_like_value))) {
      text_.keep_as_title(is_declared, no_table);
      empty_row_ = 0;
      return false;
    }
    if (above != nullptr) check_titles(*above, filled.size());
    cols_ = std::ssize(filled);
    first_line_ = text_.line_number();
    is_numbering_ = above == nullptr && is_column_numbering(filled) && (separator_ != ' ' || cols_ == 1);
    first_is_integers_ = std::ranges::all_of(filled, is_plain_integer);
    first_field_ = has_labels_ ? 1 : std::ranges::find_if(fields_, [](std::string_view field) {
                                       return !field.empty();
                                     }) - fields_.begin();
    return true;
  }

  void check_titles(const TitleLine& last, std::size_t columns) const {
    constexpr const char* rule = "each field of a row must be a number";
    // Whatever stands above a whole heading is a title.
    const TableFields words = filled_fields(last.text, separator_);
    const bool is_heading = columns > 1 && words.size() == columns;
    bool follows_title = false;
    for (const TitleLine& title : text_.titles()) {
      if (&title == &last ? !has_labels_ : !is_heading) text_.check_title(title, separator_, columns, rule);
      follows_title |= !title.is_comment && title.number < last.number;
    }
    // "Run 3" may head a column, but "about 1.5" doesn't.
    const auto is_value = [&](std::string_view word) {
      return word.size() > 1 && looks_like_value(word) && (follows_title || !is_plain_integer(word));
    };
    if (columns == 1 && !last.is_declared && std::ranges::any_of(words, is_value))
      text_.refuse_title(last, rule);

    if (!has_labels_) check_names(last.text, columns);
  }

  /// A lone value may have tabs around it, though they weren't taken for the separator.
  bool may_have_tabs(std::size_t columns) const {
    return separator_ == '\t' || (separator_ == ' ' && columns == 1);
  }

  /// Only the heading shows that a column is empty in every row.
  void check_names(std::string_view heading, std::size_t columns) const {
    const char separator = may_have_tabs(columns) ? '\t' : separator_;
    TableFields names;
    TableFields fields;
    split_fields(heading, separator, names);
    split_fields(text_.row(), separator, fields);
    if (names.size() != fields.size()) return;
    const std::size_t named = filled_fields(heading, separator).size();
    const bool has_label = columns > 1 && names[0].empty() && !fields[0].empty();
    if (named + (has_label ? 1 : 0) > columns)
      text_.refuse(text("a value is missing, since the heading has ", named, " names"));
  }

  void read_row() {
    if (empty_row_ > 0) text_.refuse_at(empty_row_, "the row has no values; fill it in, or delete it");
    split_fields(text_.row(), separator_, fields_);
    if (separator_ == '\t' && !has_labels_) {  // Several tabs may line up a column.
      std::erase(fields_, "");
      first_field_ = 0;
    }
    if (has_labels_ && !fields_.empty()) fields_[0] = "";
    const Index count = std::ssize(fields_) - std::ranges::count(fields_, "");
    if (count == 0) text_.refuse("the value is missing");
    if (count != cols_) {
      const bool may_give_sizes = rows_ == 1 && first_is_integers_ && !heading_;
      text_.refuse(text("the line has ", count, count == 1 ? " value" : " values", ", but line ", first_line_,
                        " has ", cols_,
                        may_give_sizes ? "; if that gives sizes, set the option heading to true" : "",
                        separator_ == ',' ? "; a value is missing, or a comma is a decimal mark" : ""));
    }
    if (may_have_tabs(cols_) && !has_labels_) tabs_.check_row(text_, cols_);
    fields_.resize(greater<std::size_t>(fields_.size(), first_field_ + cols_));
    for (Index col = 0; col < cols_; ++col) read_value(fields_[first_field_ + col]);
    ++rows_;
  }

  /// NumPy writes a complex number as (1+2j), and MATLAB and R as 1+2i.
  void read_value(std::string_view field) {
    has_later_integer_ |= rows_ > 0 && is_plain_integer(field);
    const bool has_brackets = field.starts_with('(') && field.ends_with(')');
    const std::string_view inner = has_brackets ? field.substr(1, field.size() - 2) : field;
    if (inner.size() < 2 || (inner.back() != 'j' && inner.back() != 'i') || !looks_like_value(inner))
      return real_.push_back(text_.number<R>(field, "the value"));
    std::size_t sign = inner.size() - 1;
    while (sign > 0 &&
           ((inner[sign] != '+' && inner[sign] != '-') || inner[sign - 1] == 'e' || inner[sign - 1] == 'E'))
      --sign;
    imaginary_.resize(real_.size());
    imaginary_.push_back(text_.number<R>(inner.substr(sign, inner.size() - 1 - sign), "the imaginary part"));
    real_.push_back(sign > 0 ? text_.number<R>(inner.substr(0, sign), "the real part") : 0);
  }

  /// Whether the rows from this one on start with two indices of at most this size.
  bool has_indices(Index first_row, R largest) const {
    for (Index row = first_row; row < rows_; ++row) {
      for (const R value : {real_[row * cols_], real_[row * cols_ + 1]}) {
        if (!(value >= 0 && value <= largest) || value != std::floor(value)) return false;
      }
    }
    return imaginary_.empty();
  }

  /// Whether the heading is one name short, and the first column counts the rows.
  bool may_have_row_numbers() const {
    const TitleLine* title = text_.last_title();
    if (title == nullptr || has_labels_ || std::ssize(filled_fields(title->text, separator_)) + 1 != cols_)
      return false;
    for (Index row = 0; row < rows_; ++row) {
      if (real_[row * cols_] != static_cast<R>(row + (real_[0] == 0 ? 0 : 1))) return false;
    }
    return rows_ > 1;
  }

  void refuse_other_readings() const {
    if (may_have_row_numbers())
      text_.refuse_at(first_line_,
                      "the first column has no name, and may be row numbers; save the table without them, or "
                      "set the option heading to true to keep the column");
    const auto refuse_first = [&](const char* other) {
      text_.refuse_at(first_line_, text("this line may be a row of values, or ", other,
                                        "; set the option heading to false or true"));
    };
    const auto later_rows = static_cast<R>(rows_ - 1);
    if (rows_ > 1 && is_numbering_ && (cols_ > 1 || !has_later_integer_))
      refuse_first("the numbers that pandas gives columns");
    if (text_.last_title() == nullptr && rows_ > 2 && cols_ == 1 && first_is_integers_ &&
        !has_later_integer_ && real_[0] == later_rows)
      refuse_first("their count");
    if (rows_ > 1 && cols_ == 3 && first_is_integers_ && real_[2] == later_rows &&
        has_indices(1, greater(real_[0], real_[1])))
      text_.refuse_at(first_line_,
                      "this may be the size line of a Matrix Market file that has lost its first line; put "
                      "'%%MatrixMarket matrix coordinate real general' above it, or for a table set the "
                      "option heading to false");
    const bool may_list_entries =
        cols_ == 2 || cols_ == 3 ||
        (cols_ > 3 && rows_ != cols_ && (cols_ == 4 || text_.last_title() != nullptr));
    if (request_.kind == Kind::sparse && may_list_entries &&
        has_indices(0, static_cast<R>(largest_dimension)))
      text_.refuse_at(first_line_,
                      text("the lines may be a matrix's rows, or its entries' positions; read positions with "
                           "read_edges, and rows with read_dense, or by setting the option heading to ",
                           text_.last_title() != nullptr ? "true" : "false"));
  }

  Contents contents() {
    const std::string location = text(text_.name(), ":", first_line_);
    Header header = sparse_header(location, {rows_, cols_}, rows_ * cols_, request_);
    header.is_array = true;
    const bool is_complex_file = !imaginary_.empty();
    if (is_complex_file) imaginary_.resize(real_.size());
    const auto by_columns = [&]<class T>(T) {
      EntryLists<T> lists(1);
      lists[0] = {header.entries, {}, std::vector<T>(header.entries)};
      for (Index k = 0; k < header.entries; ++k)
        lists[0].values[k % cols_ * rows_ + k / cols_] =
            convert<T>(Complex<R>{real_[k], is_complex_file ? imaginary_[k] : 0});
      return Contents{location, header, std::move(lists)};
    };
    return is_complex(request_.type_for(location, is_complex_file)) ? by_columns(Complex<R>{})
                                                                    : by_columns(R{});
  }

  TableText text_;
  const Request& request_;
  std::optional<bool> heading_;
  TableFields fields_;
  TabbedRows tabs_;
  char separator_ = ' ';
  bool has_labels_ = false;
  Index first_field_ = 0;
  Index rows_ = 0;
  Index cols_ = 0;
  Index first_line_ = 0;
  Index empty_row_ = 0;  // The line of the first one below the data.
  bool is_numbering_ = false;
  bool first_is_integers_ = false;
  bool has_later_integer_ = false;
  std::vector<R> real_;
  std::vector<R> imaginary_;  // Up to the last value that has one.
};

}  // namespace

Contents read_plain_table(ByteInput& input, const Request& request) {
  return dispatch<real_types>(real_of(request.dtype),
                              [&]<class R>(R) { return TableParser<R>(input, request).read(); });
}

}  // namespace lacuna::detail
