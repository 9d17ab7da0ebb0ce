#include "io/streams/line_reader.hpp"

#include <algorithm>
#include <cmath>

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

constexpr std::size_t longest_quote = 40;

std::string quoted(std::string_view word) {
  return text("'", printable(word, longest_quote), word.size() > longest_quote ? "...'" : "'");
}

/// As from_chars takes it: without a plus sign, with ASCII's minus, and with C's exponent for Fortran's 1D+2
/// and 1.0+100.
std::string respelled(std::string_view word) {
  std::string plain(word.size() > 1 && word[0] == '+' && word[1] != '-' ? word.substr(1) : word);
  if (constexpr std::string_view minus = "\u2212"; plain.starts_with(minus))
    plain.replace(0, minus.size(), "-");
  const std::size_t mark = plain.find_first_not_of("0123456789.", 1);
  if (mark == std::string::npos) return plain;
  if (std::string_view("dDqQ").find(plain[mark]) != std::string_view::npos) plain[mark] = 'e';
  if ((plain[mark] == '+' || plain[mark] == '-') && plain.find('.') < mark && plain.size() == mark + 4)
    plain.insert(mark, 1, 'e');
  return plain;
}

template <class Number>
std::errc parse_whole(const std::string& word, Number& value) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

}  // namespace

std::string lower_case(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

std::string printable(std::string_view word, std::size_t longest) {
  std::string shown;
  for (const char c : word.substr(0, longest))
    shown += c >= ' ' && c <= '~' ? std::string(1, c) : text("<0x", std::hex, c & 0xff, ">");
  return shown;
}

std::string_view LineReader::word() {
  skip_blanks();
  const char* first = next_;
  while (!ends_word(next_)) ++next_;
  return {first, next_};
}

std::string LineReader::keyword() { return lower_case(printable(word(), longest_quote)); }

template <class Number>
Number LineReader::unusual_number(const char* what) {
  const std::string_view found = word();
  if (found.empty()) refuse(text(what, " is missing"));
  const std::string plain = respelled(found);
  Number value = 0;
  const std::errc error = parse_whole(plain, value);
  if (error == std::errc{}) return value;
  long double wide = 0;
  const bool is_number = parse_whole(plain, wide) == std::errc{};
  if constexpr (std::is_integral_v<Number>) {
    // Programs that hold indices as floating-point numbers write 1.000000e+00.
    if (!is_number || !(std::fabs(wide) < 0x1p53L) || wide != std::floor(wide))
      refuse(text(what, " is ", quoted(found), ", which isn't a 64-bit integer"));
  } else {
    if (error == std::errc::invalid_argument)
      refuse(text(what, " is ", quoted(found), ", which isn't a number",
                  found.find(',') != std::string_view::npos ? "; the decimal mark is a point" : ""));
    // One that is too small rounds to 0.
    if (!is_number || std::fabs(wide) > 1)
      refuse(text(what, " ", quoted(found), " is beyond the range of ",
                  std::is_same_v<Number, float> ? "float" : "double"));
  }
  return static_cast<Number>(wide);
}

template Index LineReader::unusual_number<Index>(const char*);
template float LineReader::unusual_number<float>(const char*);
template double LineReader::unusual_number<double>(const char*);

void LineReader::refuse_extra_word() {
  refuse(text("the line goes on with ", quoted(word()), ", which the header doesn't account for"));
}

std::string LineReader::location() const { return text(*name_, ":", lines_passed_ + 1); }

void LineReader::refuse(const std::string& cause) const { fail<ParseError>(location(), ": ", cause); }

}  // namespace lacuna::detail
