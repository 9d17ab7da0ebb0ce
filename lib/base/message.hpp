#pragma once

#include <locale>
#include <sstream>
#include <string>

#include "lacuna/base/errors.hpp"

namespace lacuna::detail {

template <class... Parts>
std::string text(const Parts&... parts) {
  std::ostringstream out;
  out.imbue(std::locale::classic());
  (out << ... << parts);
  return out.str();
}

template <class E, class... Parts>
[[noreturn]] void fail(const Parts&... parts) {
  throw E(text(parts...));
}

inline std::string percent(Index part, Index whole) {
  return text((100 * part + whole / 2) / greater<Index>(whole, 1), "%");
}

inline constexpr Index largest_dimension = 0x7fffffff;

inline void check_dimensions(const char* operation, Index rows, Index cols) {
  if (rows < 0 || cols < 0 || rows > largest_dimension || cols > largest_dimension) {
    fail<ShapeError>(operation, ": the shape ", rows, " x ", cols, " has a size outside 0 to ",
                     largest_dimension);
  }
}

inline void check_block_size(const char* operation, Index rows, Index cols, Index size) {
  if (size < 1 || size > largest_dimension || rows % size != 0 || cols % size != 0) {
    fail<ShapeError>(operation, ": the block size ", size, " must be positive and divide ", rows, " x ",
                     cols);
  }
}

/// Indents every line but the first.
inline std::string indented(const std::string& lines, std::size_t spaces) {
  std::string result;
  for (const char letter : lines) result.append(1, letter).append(letter == '\n' ? spaces : 0, ' ');
  return result;
}

}  // namespace lacuna::detail
