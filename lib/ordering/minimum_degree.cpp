#include <amd.h>

#include <array>

#include "ordering/ordering.hpp"

namespace lacuna::detail::ordering {

Order minimum_degree(const Graph& graph) {
  // AMD's workspace, which is a few times the edges, would overflow 32 bits long before they do.
  const std::vector<Index> adjacency(graph.adjacency.begin(), graph.adjacency.end());
  std::vector<Index> steps(graph.size() + 1);
  std::array<double, AMD_INFO> info{};
  const Index* edges = adjacency.empty() ? steps.data() : adjacency.data();  // It refuses a null pointer.
  const auto status =
      amd_l_order(graph.size(), graph.starts.data(), edges, steps.data(), nullptr, info.data());
  if (status == AMD_OUT_OF_MEMORY) throw std::bad_alloc();
  if (status == AMD_INVALID) throw std::logic_error("AMD refused a graph");
  const double below = info[AMD_LNZ];
  return {Vertices(steps.begin(), steps.end() - 1),
          {},
          {below + graph.size(), info[AMD_NMULTSUBS_LU] + 2 * below + graph.size()}};
}

}  // namespace lacuna::detail::ordering
