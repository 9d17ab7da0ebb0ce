#pragma once

#include <istream>
#include <string>
#include <string_view>

#include "lacuna/core/config.hpp"

namespace lacuna::detail {

/// Splits text into lines and words, whatever the line ends or the locale. Errors name the file and line.
class LineReader {
 public:
  LineReader(std::istream& in, std::string name) : in_(in), name_(std::move(name)) {}

  /// Both return false at the end. Neither stops at a blank line; data lines aren't comments either.
  bool next_line();
  bool next_data_line();

  /// The next word, in lower case; empty at the line's end.
  std::string keyword();
  Index integer(const char* what);
  template <class R>
  R number(const char* what);
  void expect_line_end();

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  bool read_more();
  bool take_line();
  std::string_view word();
  std::string_view required_word(const char* what);

  std::istream& in_;
  std::string name_;
  std::string buffer_;
  std::size_t position_ = 0;
  std::string_view line_;
  Index line_number_ = 0;
};

}  // namespace lacuna::detail
