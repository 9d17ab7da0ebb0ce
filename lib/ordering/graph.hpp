#pragma once

#include <functional>
#include <span>
#include <vector>

#include "lacuna/base/config.hpp"

// Undirected graphs on the host, for ordering a matrix's unknowns.
namespace lacuna::detail::ordering {

using Vertex = std::int32_t;
using Vertices = std::vector<Vertex>;

struct Graph {
  std::vector<Index> starts{0};
  Vertices adjacency;  // Each vertex's neighbours, from starts[v] on. So each edge appears twice.
  Vertices weights;    // How many unknowns each vertex stands for. Empty if all are 1.

  Vertex size() const { return static_cast<Vertex>(starts.size() - 1); }
  Vertex weight(Vertex v) const { return weights.empty() ? 1 : weights[v]; }
  std::span<const Vertex> neighbours(Vertex v) const {
    return {adjacency.data() + starts[v], adjacency.data() + starts[v + 1]};
  }
};

/// One vertex for each group, without self-loops. Vertices of group -1 are left out.
Graph contracted(const Graph& graph, const Vertices& group_of, Vertex groups);

/// The graph of these vertices alone, numbered as they are listed.
Graph subgraph(const Graph& graph, const Vertices& members);

struct SearchOrder {
  Vertices order;
  Vertices found;  // found[k] vertices had been reached once order[k] had been visited.
};

/// After the component of `start`, it searches the others.
SearchOrder breadth_first(const Graph& graph, Vertex start);

/// Connected groups of up to `most` vertices. Returns how many there are.
Vertex grow_clusters(const Graph& graph, Vertex most, Vertices& cluster_of);

/// Calls work(i) for i below count, on the threads of the enclosing call or else on new ones, and rethrows.
void in_parallel(int count, const std::function<void(int)>& work);

}  // namespace lacuna::detail::ordering
