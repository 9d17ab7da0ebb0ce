#pragma once

#include <iosfwd>
#include <string>

#include "lacuna/front/assign.hpp"

namespace lacuna {
namespace detail {

void print(std::ostream& out, Kind kind, const DensePtr& array);
void print(std::ostream& out, Kind kind, const SparsePtr& matrix);
void print(std::ostream& out, Kind kind, const BlocksPtr& blocks);
std::string spy_text(const SparseState& matrix, int width);
std::string spy_svg(const SparseState& matrix, int size);

}  // namespace detail

/// For people: the shape, and the values at the edges, in the stream's precision. Waits.
template <Expression E, class Compiler = detail::ThisCompiler>
std::ostream& operator<<(std::ostream& out, const E& expression) {
  const detail::Observing unobserved;
  detail::with_value<Compiler>(expression, [&](const auto& state) { detail::print(out, E::kind, state); });
  return out;
}

/// The pattern as lines of UTF-8 for a terminal, at most `width` characters wide inside a frame.
template <SparseExpression E, class Compiler = detail::ThisCompiler>
std::string spy(const E& matrix, int width = 64) {
  return detail::with_value<Compiler>(matrix,
                                      [&](const auto& state) { return detail::spy_text(*state, width); });
}

/// The pattern as an SVG document, with at most `size` cells a side.
template <SparseExpression E, class Compiler = detail::ThisCompiler>
std::string spy_svg(const E& matrix, int size = 512) {
  return detail::with_value<Compiler>(matrix,
                                      [&](const auto& state) { return detail::spy_svg(*state, size); });
}

}  // namespace lacuna
