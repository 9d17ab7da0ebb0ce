// Counts a Cholesky factor's entries without forming them, after Gilbert, Ng and Peyton. A row's entries are
// the paths from its neighbours up the elimination tree.
#include <numeric>
#include <utility>

#include "ordering/ordering.hpp"

namespace lacuna::detail::ordering {
namespace {

/// Numbered by the steps, and without loops.
Graph in_steps(const Graph& graph, const Vertices& steps) {
  Vertices step_of(graph.size());
  for (Vertex step = 0; step < graph.size(); ++step) step_of[steps[step]] = step;
  Graph ordered;
  ordered.adjacency.reserve(graph.adjacency.size());
  for (const Vertex v : steps) {
    for (const Vertex w : graph.neighbours(v)) {
      if (w != v) ordered.adjacency.push_back(step_of[w]);
    }
    ordered.starts.push_back(std::ssize(ordered.adjacency));
  }
  return ordered;
}

/// Roots have the parent size().
Vertices elimination_tree(const Graph& graph) {
  const Vertex size = graph.size();
  Vertices parent(size, size);
  Vertices ancestor(size, size);
  for (Vertex row = 0; row < size; ++row) {
    for (Vertex v : graph.neighbours(row)) {
      while (v < row) {
        if (ancestor[v] == size) parent[v] = row;
        v = std::exchange(ancestor[v], row);
      }
    }
  }
  return parent;
}

Vertices postorder(const Vertices& parent) {
  const auto size = static_cast<Vertex>(parent.size());
  Vertices descendants(size + 1);
  for (Vertex v = 0; v < size; ++v) descendants[parent[v]] += descendants[v] + 1;
  Vertices free_end(size + 1, size);
  Vertices order(size);
  for (Vertex v = size - 1; v >= 0; --v) {
    free_end[v] = free_end[parent[v]] - 1;
    order[free_end[v]] = v;
    free_end[parent[v]] -= descendants[v] + 1;
  }
  return order;
}

}  // namespace

Fill fill_of(const Graph& graph, const Vertices& steps) {
  const Graph ordered = in_steps(graph, steps);
  const Vertex size = ordered.size();
  const Vertices parent = elimination_tree(ordered);
  Vertices unfinished(size + 1);
  std::iota(unfinished.begin(), unfinished.end(), 0);
  const auto lowest_unfinished = [&](Vertex v) {
    for (; unfinished[v] != v; v = unfinished[v]) unfinished[v] = unfinished[unfinished[v]];
    return v;
  };
  // A column's count is the sum of `counts` over its subtree. So each path adds 1 where it starts, and
  // subtracts 1 where it joins the same row's previous path, or else at the row itself.
  std::vector<Index> counts(size + 1);
  Vertices last_start(size, -1);
  for (const Vertex v : postorder(parent)) {
    for (const Vertex row : ordered.neighbours(v)) {
      if (row < v) continue;
      ++counts[v];
      const Vertex last = std::exchange(last_start[row], v);
      --counts[last < 0 ? row : lowest_unfinished(last)];
    }
    unfinished[v] = parent[v];
  }
  Fill fill;
  for (Vertex v = 0; v < size; ++v) {
    counts[parent[v]] += counts[v];
    const auto length = static_cast<double>(counts[v] + 1);
    fill.entries += length;
    fill.operations += length * length;
  }
  return fill;
}

}  // namespace lacuna::detail::ordering
