#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "lacuna/core/config.hpp"

namespace lacuna::detail {

/// Splits whole lines of text into words, whatever the line ends or the locale. Errors name the file and
/// line.
class LineReader {
 public:
  LineReader(const std::string& name, std::string_view lines, Index lines_before)
      : name_(&name), next_(lines.data()), end_(lines.data() + lines.size()), lines_passed_(lines_before) {}

  /// From a line's start, moves to the first word of the next line that has one. False at the end of the
  /// text.
  bool find_line(bool skips_comments = true) {
    for (skip_blanks(); next_ != end_; skip_blanks()) {
      if (!is_line_end(*next_) && !(skips_comments && *next_ == '%')) return true;
      skip_line();
    }
    return false;
  }

  /// Moves to the start of the next line. Only a comment may be left on this one.
  void end_line() {
    skip_blanks();
    if (next_ != end_ && !is_line_end(*next_) && *next_ != '%') refuse_extra_word();
    skip_line();
  }

  void skip_line() {
    while (next_ != end_ && !is_line_end(*next_)) ++next_;
    if (next_ != end_) next_ += rest().starts_with("\r\n") ? 2 : 1;
    ++lines_passed_;
  }

  /// The next word, in lower case; empty at the line's end.
  std::string keyword();

  template <class Number>
  Number number(const char* what) {
    skip_blanks();
    Number value = 0;
    const auto [stop, error] = std::from_chars(next_, end_, value);
    if (error != std::errc{} || (stop != end_ && !is_blank(*stop) && !is_line_end(*stop)))
      return unusual_number<Number>(what);
    next_ = stop;
    return value;
  }

  std::string_view rest() const { return {next_, end_}; }
  Index lines_passed() const { return lines_passed_; }

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  static bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

  void skip_blanks() {
    while (next_ != end_ && is_blank(*next_)) ++next_;
  }

  std::string_view word();
  template <class Number>
  Number unusual_number(const char* what);
  [[noreturn]] void refuse_extra_word();

  const std::string* name_;
  const char* next_;
  const char* end_;
  Index lines_passed_;
};

}  // namespace lacuna::detail
