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

}  // namespace lacuna::detail::ordering
