#pragma once

#include <array>

#include "ordering/graph.hpp"

namespace lacuna::detail::ordering {

/// No edge joins the two halves.
enum Side : std::uint8_t { first_half, second_half, separator };
using Sides = std::vector<Side>;

/// A vertex separator of small weight between halves of similar weight. A half may be empty if the graph has
/// no such cut.
Sides separate(const Graph& graph);

/// Of the separators of least weight that differ from `sides` only within `band`, the nearest to each half.
/// The band must hold all of the separator.
std::array<Sides, 2> minimum_cuts(const Graph& graph, const Sides& sides, const Vertices& band);

}  // namespace lacuna::detail::ordering
