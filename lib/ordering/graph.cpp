#include "ordering/graph.hpp"

namespace lacuna::detail::ordering {

Graph graph_of(const Pattern& pattern) {
  const CsrView& csr = pattern.csr;
  const auto on_host = [&]<class T>(std::vector<T> copy, const void* data) {
    pattern.device().transfer(copy.data(), data, std::ssize(copy) * Index{sizeof(T)});
    return copy;
  };
  Graph graph{{}, on_host(Vertices(csr.nnz), csr.columns)};
  if (csr.offsets.wide) {
    graph.starts = on_host(std::vector<Index>(csr.rows + 1), csr.offsets.data);
  } else {
    const Vertices narrow = on_host(Vertices(csr.rows + 1), csr.offsets.data);
    graph.starts.assign(narrow.begin(), narrow.end());
  }
  return graph;
}

Vertices connected_components(const Graph& graph) {
  Vertices component_of(graph.size(), -1);
  Vertices members;
  for (Vertex seed = 0, count = 0; seed < graph.size(); ++seed) {
    if (component_of[seed] >= 0) continue;
    component_of[seed] = count;
    members.assign(1, seed);
    for (std::size_t k = 0; k < members.size(); ++k) {
      for (const Vertex w : graph.neighbours(members[k])) {
        if (std::exchange(component_of[w], count) < 0) members.push_back(w);
      }
    }
    ++count;
  }
  return component_of;
}

}  // namespace lacuna::detail::ordering
