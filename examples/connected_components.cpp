// The connected components of a graph, and how far the nodes of one are from its end.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index nodes = 10'000;
  constexpr la::Index gap = 7;
  // Node i leads to node i + 7, which makes 7 paths.
  const auto graph = la::SparseMatrix<double>::from_diagonals(nodes, nodes, {gap}, {1.0});

  const auto [components, labels] = connected_components(graph);
  const la::Vector levels = breadth_first_levels(graph, 0);

  std::cout << "There are " << components << " components. The first has "
            << count(la::cast<double>(labels) == 0) << " nodes, and is " << max(levels(isfinite(levels)))
            << " edges long.\n";
}
