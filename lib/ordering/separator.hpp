#pragma once

#include <array>

#include "ordering/graph.hpp"

namespace lacuna::detail::ordering {

/// No link joins the two halves.
enum Side : std::uint8_t { first_half, second_half, separator };
using Sides = std::vector<Side>;

/// A light separator between halves of similar weight. A half may be empty if the graph has no such cut.
Sides separate(const Graph& graph);

/// The two extreme separators of least weight that differ from `sides` only within `band`. The band holds all
/// of the separator.
std::array<Sides, 2> lightest_cuts(const Graph& graph, const Sides& sides, const Vertices& band);

}  // namespace lacuna::detail::ordering
