#include "io/line_reader.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "core/message.hpp"

namespace lacuna::detail {
namespace {

constexpr std::size_t read_size = 1 << 20;
constexpr std::size_t longest_line = 16 * read_size;

bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\v' || c == '\f'; }

std::string quoted(std::string_view word) {
  return text("'", word.substr(0, 40), word.size() > 40 ? "...'" : "'");
}

/// from_chars takes no plus sign.
std::string_view without_plus(std::string_view word) {
  return word.size() > 1 && word[0] == '+' && word[1] != '-' ? word.substr(1) : word;
}

template <class Number>
std::errc parse_whole(std::string_view word, Number& value) {
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  return end == word.data() + word.size() ? error : std::errc::invalid_argument;
}

}  // namespace

bool LineReader::read_more() {
  buffer_.erase(0, std::exchange(position_, 0));
  const std::size_t kept = buffer_.size();
  if (kept > longest_line) refuse("the next line is longer than 16 MiB");
  buffer_.resize(kept + read_size);
  // The stream's buffer, because the caller may have asked the stream itself to throw at the end.
  const std::streamsize count =
      in_.rdbuf() != nullptr ? in_.rdbuf()->sgetn(buffer_.data() + kept, read_size) : 0;
  buffer_.resize(kept + static_cast<std::size_t>(count));
  return count > 0;
}

bool LineReader::take_line() {
  std::size_t end = position_;
  for (;;) {
    while (end < buffer_.size() && buffer_[end] != '\n' && buffer_[end] != '\r') ++end;
    // One more character tells "\r\n" from "\r".
    if (end + 1 < buffer_.size()) break;
    end -= position_;
    if (!read_more()) break;
  }
  if (position_ >= buffer_.size()) return false;
  line_ = std::string_view(buffer_).substr(position_, end - position_);
  position_ =
      std::min(buffer_.size(),
               end + (end + 1 < buffer_.size() && buffer_[end] == '\r' && buffer_[end + 1] == '\n' ? 2 : 1));
  if (++line_number_ == 1) {
    if (line_.starts_with("\xff\xfe") || line_.starts_with("\xfe\xff"))
      refuse("the file is in UTF-16; save it as UTF-8");
    if (line_.starts_with("\xef\xbb\xbf")) line_.remove_prefix(3);
  }
  return true;
}

bool LineReader::next_line() {
  while (take_line()) {
    while (!line_.empty() && is_blank(line_.front())) line_.remove_prefix(1);
    if (!line_.empty()) return true;
  }
  return false;
}

bool LineReader::next_data_line() {
  while (next_line()) {
    if (line_.front() != '%') return true;
  }
  return false;
}

std::string_view LineReader::word() {
  const auto* first = std::find_if_not(line_.begin(), line_.end(), is_blank);
  const auto* end = std::find_if(first, line_.end(), is_blank);
  line_ = {end, line_.end()};
  return {first, end};
}

std::string_view LineReader::required_word(const char* what) {
  const std::string_view found = word();
  if (found.empty()) refuse(text(what, " is missing"));
  return found;
}

std::string LineReader::keyword() {
  std::string lower(word().substr(0, 40));
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return lower;
}

Index LineReader::integer(const char* what) {
  const std::string_view found = required_word(what);
  Index value = 0;
  if (parse_whole(without_plus(found), value) != std::errc{})
    refuse(text(what, " is ", quoted(found), ", which isn't a 64-bit integer"));
  return value;
}

template <class R>
R LineReader::number(const char* what) {
  const std::string_view found = required_word(what);
  R value = 0;
  if (parse_whole(without_plus(found), value) == std::errc{}) return value;
  // Fortran's exponent letter, or a value too small for R, which rounds to 0.
  std::string respelled(without_plus(found));
  std::replace_if(
      respelled.begin(), respelled.end(), [](char c) { return c == 'D' || c == 'd'; }, 'e');
  const std::errc error = parse_whole(respelled, value);
  if (error == std::errc{}) return value;
  if (error == std::errc::invalid_argument)
    refuse(text(what, " is ", quoted(found), ", which isn't a number"));
  long double wide = 0;
  if (parse_whole(respelled, wide) != std::errc{} || std::fabs(wide) > 1) {
    refuse(text(what, " ", quoted(found), " is beyond the range of ",
                std::is_same_v<R, float> ? "float" : "double"));
  }
  return static_cast<R>(wide);
}

template float LineReader::number<float>(const char*);
template double LineReader::number<double>(const char*);

void LineReader::expect_line_end() {
  const std::string_view extra = word();
  if (!extra.empty() && extra.front() != '%')
    refuse(text("the line goes on with ", quoted(extra), ", which the header doesn't account for"));
}

void LineReader::refuse(const std::string& cause) const {
  fail<ParseError>(name_, ":", std::max<Index>(line_number_, 1), ": ", cause);
}

}  // namespace lacuna::detail
