#pragma once

#include <optional>

#include "ordering/graph.hpp"

// Orders in which eliminating the unknowns fills in few entries. The same graph always gets the same order.
namespace lacuna::detail::ordering {

struct Order {
  Vertices steps;  // The vertex that each step eliminates.
  /// For a dissection, the sizes of a full binary tree's parts: the leaves first, and then the separators
  /// level by level. The steps go through the parts in turn.
  Vertices parts;
};

/// Whether the vertex is a dense row. Those are eliminated last, since they would fill in nearly everything.
bool is_hub(const Graph& graph, Vertex v);

/// Nested dissection, on all cores. It suits meshes.
Order dissection(const Graph& graph);

/// Approximate minimum degree, on one core. It suits circuits and networks.
Order minimum_degree(const Graph& graph);

/// Sorts a few vertices by exact minimum degree. Neighbours that aren't members count in the degrees, but
/// aren't eliminated.
void order_by_degree(const Graph& graph, std::span<Vertex> members);

/// Matches each vertex that `lacks_pivot` with a different neighbour, whose elimination fills its diagonal.
/// Other vertices get -1. Nothing if some vertex can't be matched.
std::optional<Vertices> pivot_partners(const Graph& graph, const std::vector<std::uint8_t>& lacks_pivot);

/// Moves each vertex that comes before its partner to just after it.
void delay_after_partners(Order& order, const Vertices& partner_of);

/// Of a Cholesky factor.
struct Fill {
  double entries = 0;
  double operations = 0;  // The sum of the columns' squared lengths, which is LU's count of multiply-adds.
};

Fill fill_of(const Graph& graph, const Vertices& steps);

}  // namespace lacuna::detail::ordering
