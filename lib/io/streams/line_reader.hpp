#pragma once

#include <array>
#include <bit>
#include <charconv>
#include <concepts>
#include <cstring>
#include <string>
#include <string_view>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// The bytes that stand between words: white space, quotation marks, and a table's separators.
class Blanks {
 public:
  constexpr explicit Blanks(std::string_view separators) {
    for (const std::string_view some : {std::string_view(" \t\v\f\""), separators}) {
      for (const char c : some) is_blank_[static_cast<unsigned char>(c)] = true;
    }
  }
  bool has(char c) const { return is_blank_[static_cast<unsigned char>(c)]; }

 private:
  std::array<bool, 256> is_blank_{};
};

inline constexpr std::string_view table_separators = ";|,";
inline constexpr Blanks white_space("");

std::string lower_case(std::string_view word);

/// The text's start, with any byte that isn't printable ASCII spelled out.
std::string printable(std::string_view word, std::size_t longest = 80);

/// Splits whole lines of text into words, whatever the line ends or the locale. Errors name the file and
/// line. Calls would take a fifth of the time, so what each line needs is always inlined.
class LineReader {
 public:
  LineReader(const std::string& name, std::string_view lines, Index lines_before,
             const Blanks& blanks = white_space)
      : name_(&name),
        blanks_(&blanks),
        next_(lines.data()),
        end_(lines.data() + lines.size()),
        lines_passed_(lines_before) {}

  /// From a line's start, moves to the first word of the next line that has one. False at the end of the
  /// text.
  [[gnu::always_inline]] bool find_line(bool skips_comments = true) {
    for (skip_blanks(); next_ != end_; skip_blanks()) {
      if (!is_line_end(*next_) && !(skips_comments && *next_ == '%')) return true;
      skip_line();
    }
    return false;
  }

  /// Moves to the start of the next line. Only a comment may be left on this one.
  [[gnu::always_inline]] void end_line() {
    skip_blanks();
    if (next_ != end_ && !is_line_end(*next_) && *next_ != '%') refuse_extra_word();
    skip_line();
  }

  void skip_line() {
    while (next_ != end_ && !is_line_end(*next_)) ++next_;
    if (next_ != end_) next_ += *next_ == '\r' && rest().starts_with("\r\n") ? 2 : 1;
    ++lines_passed_;
  }

  /// The next word, in lower case; empty at the line's end.
  std::string keyword();

  template <std::floating_point Number>
  Number number(const char* what) {
    skip_blanks();
    Number value = 0;
    const auto [stop, error] = std::from_chars(next_, end_, value);
    if (error != std::errc{} || !ends_word(stop)) return unusual_number<Number>(what);
    next_ = stop;
    return value;
  }

  /// Plain digits are read here, since from_chars would take most of the time that a pattern file needs.
  [[gnu::always_inline]] Index index(const char* what) {
    constexpr std::ptrdiff_t most_digits = 18;
    skip_blanks();
    const char* stop = next_;
    std::uint64_t value =
        std::endian::native == std::endian::little && end_ - stop >= 8 ? up_to_eight_digits(stop) : 0;
    for (; stop != end_ && *stop >= '0' && *stop <= '9'; ++stop)
      value = 10 * value + static_cast<std::uint64_t>(*stop - '0');
    if (stop == next_ || stop - next_ > most_digits || !ends_word(stop)) return unusual_number<Index>(what);
    next_ = stop;
    return static_cast<Index>(value);
  }

  std::string_view rest() const { return {next_, end_}; }
  std::string_view rest_of_line() const { return rest().substr(0, rest().find_first_of("\r\n")); }
  std::string location() const;
  Index lines_passed() const { return lines_passed_; }

  [[noreturn]] void refuse(const std::string& cause) const;

 private:
  bool is_blank(char c) const { return blanks_->has(c); }
  static bool is_line_end(char c) { return c == '\n' || c == '\r'; }

  /// All at once, since a loop would mispredict the end of most numbers. Moves `at` past them.
  [[gnu::always_inline]] static std::uint64_t up_to_eight_digits(const char*& at) {
    constexpr std::uint64_t each_byte = 0x0101010101010101;
    std::uint64_t digits = 0;
    std::memcpy(&digits, at, sizeof(digits));
    digits ^= '0' * each_byte;
    // A carry out of a byte spoils only later ones, and that byte already ends the number.
    const int count = std::countr_zero((digits | (digits + (0x80 - 10) * each_byte)) & 0x80 * each_byte) / 8;
    if (count == 0) return 0;
    at += count;
    digits <<= 8 * (8 - count);
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ff;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffff;
    return (digits * 10'000 + (digits >> 32)) & 0xffffffff;
  }

  bool ends_word(const char* at) const { return at == end_ || is_blank(*at) || is_line_end(*at); }
  [[gnu::always_inline]] void skip_blanks() {
    while (next_ != end_ && is_blank(*next_)) ++next_;
  }

  std::string_view word();
  template <class Number>
  Number unusual_number(const char* what);
  [[noreturn]] void refuse_extra_word();

  const std::string* name_;
  const Blanks* blanks_;
  const char* next_;
  const char* end_;
  Index lines_passed_;
};

}  // namespace lacuna::detail
