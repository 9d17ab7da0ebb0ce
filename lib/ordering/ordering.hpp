#pragma once

#include <cmath>
#include <optional>

#include "ordering/graph.hpp"
#include "storage/sparse.hpp"

// Orders in which eliminating the unknowns fills in few entries. The same graph always gets the same order.
namespace lacuna::detail::ordering {

/// Of a Cholesky factor.
struct Fill {
  double entries = 0;
  double operations = 0;  // The sum of the columns' squared lengths, which is LU's count of multiply-adds.

  /// The columns of a dense triangle, with `border` full rows below it.
  LACUNA_INLINE void add_columns(double count, double border) {
    const auto squares_to = [](double last) { return last * (last + 1) * (2 * last + 1) / 6; };
    entries += count * ((count + 1) / 2 + border);
    operations += squares_to(count + border) - squares_to(border);
  }
};

struct Order {
  Vertices steps;  // The vertex that each step eliminates.
  /// For a dissection, the sizes of a full binary tree's parts: the leaves first, and then the separators
  /// level by level. The steps go through the parts in turn.
  Vertices parts;
  Fill fill;  // An estimate.
};

/// A vertex with more neighbours is a dense row. Those are eliminated last.
inline Index hub_degree(Index vertices) {
  return greater<Index>(100, static_cast<Index>(10 * std::sqrt(vertices)));
}

/// Nested dissection, on the current device. It suits meshes. The rows of each of the `nodes` stay together.
/// Without `node_of`, each row is one.
Order dissection(const PatternPtr& symmetric, const Array<std::int32_t>& node_of, Index nodes);

/// Approximate minimum degree, on one core, for the graph with its edges made mutual. It suits circuits and
/// networks.
Order minimum_degree(const Graph& graph);

/// Matches each vertex that `lacks_pivot` with a different neighbour, whose elimination fills its diagonal.
/// Other vertices get -1. Nothing if some vertex can't be matched.
std::optional<Vertices> pivot_partners(const Graph& graph, const std::vector<std::uint8_t>& lacks_pivot);

/// Moves each vertex that comes before its partner to just after it.
void delay_after_partners(Order& order, const Vertices& partner_of);

/// The exact count, on one core.
Fill fill_of(const Graph& graph, const Vertices& steps);

}  // namespace lacuna::detail::ordering
