#pragma once

#include "lacuna/front/assign.hpp"

// Searches in the graph that has an edge from node i to node j wherever element (i, j) isn't 0. Both wait.
namespace lacuna {

struct Components {
  Index count;
  Indices labels;  // Each node's component. They are numbered in the order of their first nodes.
};

namespace detail {

Components components_of(const SparsePtr& graph);
DensePtr levels_from(const SparsePtr& graph, const Selection& sources);

}  // namespace detail

/// The edges' directions are ignored.
template <SparseExpression E, class Compiler = detail::ThisCompiler>
Components connected_components(const E& graph) {
  return detail::with_value<Compiler>(graph, detail::components_of);
}

/// For each node, the fewest edges that lead to it from a source, or infinity if none do.
template <SparseExpression E, class Compiler = detail::ThisCompiler>
Vector<double> breadth_first_levels(const E& graph, const Selector& sources) {
  return VectorView<const double>(detail::with_value<Compiler>(graph, [&](const detail::SparsePtr& state) {
    return detail::levels_from(state, selection_of(sources));
  }));
}

}  // namespace lacuna
