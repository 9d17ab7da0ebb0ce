// Connected components: each node takes the least label of its neighbours, and then its label's label.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index nodes = 10'000;
  constexpr la::Index gap = 7;
  // Node i is joined to node i + 7, which makes 7 paths. Then the nodes are renumbered at random.
  const la::Indices shuffled = argsort(la::random_uniform<double>(nodes, 1));
  const la::Indices from = shuffled(la::range(0, nodes - gap));
  const la::Indices to = shuffled(la::range(gap, nodes));

  la::Vector<double> label = la::linspace<double>(0, nodes - 1, nodes);
  while (any_of(label(from) != label(to))) {
    label(to_indices(label(from))).min_with(label(to));
    label(to_indices(label(to))).min_with(label(from));
    label = label(to_indices(label));
  }

  const la::Vector<double> roots = unique(label);
  const la::Index strays = count(label(from) != label(to));
  std::cout << "There are " << roots.size() << " components, and " << strays << " edges join two of them.\n";
}
