#pragma once

#include <span>
#include <vector>

#include "storage/pattern.hpp"

// Graphs on the host, for the algorithms that are sequential.
namespace lacuna::detail::ordering {

using Vertex = std::int32_t;
using Vertices = std::vector<Vertex>;

/// A vertex may be its own neighbour.
struct Graph {
  std::vector<Index> starts{0};
  Vertices adjacency;  // Each vertex's neighbours, from starts[v] on.

  Vertex size() const { return static_cast<Vertex>(starts.size() - 1); }
  std::span<const Vertex> neighbours(Vertex v) const {
    return {adjacency.data() + starts[v], adjacency.data() + starts[v + 1]};
  }
};

/// Each row's columns. Waits.
Graph graph_of(const Pattern& pattern);

}  // namespace lacuna::detail::ordering
