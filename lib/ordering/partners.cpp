// A saddle point has zeros on its diagonal. Such a row can be a pivot once a neighbour has been eliminated.
#include <algorithm>
#include <numeric>

#include "ordering/ordering.hpp"

namespace lacuna::detail::ordering {

/// A greedy matching, which first takes any vertex that has only one unmatched neighbour left (Karp and
/// Sipser). The block of matched entries is then triangular, so that no pivot can cancel.
std::optional<Vertices> pivot_partners(const Graph& graph, const std::vector<std::uint8_t>& lacks_pivot) {
  constexpr Vertex unavailable = -1;
  Vertices partner_of(graph.size(), -1);
  const Index most_neighbours = hub_degree(graph.size());
  const auto is_unmatched = [&](Vertex v) {
    return lacks_pivot[v] != 0 && partner_of[v] < 0 && std::ssize(graph.neighbours(v)) <= most_neighbours;
  };
  Vertices unmatched_neighbours(graph.size(), unavailable);
  Vertices ready;
  for (Vertex v = 0; v < graph.size(); ++v) {
    if (lacks_pivot[v] == 0)
      unmatched_neighbours[v] = static_cast<Vertex>(std::ranges::count_if(graph.neighbours(v), is_unmatched));
    if (unmatched_neighbours[v] == 1) ready.push_back(v);
  }
  const auto match = [&](Vertex row, Vertex partner) {
    partner_of[row] = partner;
    unmatched_neighbours[partner] = unavailable;
    for (const Vertex w : graph.neighbours(row)) {
      if (unmatched_neighbours[w] > 0 && --unmatched_neighbours[w] == 1) ready.push_back(w);
    }
  };
  std::size_t next = 0;
  for (Vertex row = 0; row < graph.size(); ++row) {
    for (; next < ready.size(); ++next) {
      const Vertex v = ready[next];
      if (unmatched_neighbours[v] == 1) match(*std::ranges::find_if(graph.neighbours(v), is_unmatched), v);
    }
    if (!is_unmatched(row)) continue;
    Vertex best = -1;
    for (const Vertex w : graph.neighbours(row)) {
      if (unmatched_neighbours[w] > 0 && (best < 0 || unmatched_neighbours[w] < unmatched_neighbours[best]))
        best = w;
    }
    if (best < 0) return std::nullopt;
    match(row, best);
  }
  return partner_of;
}

/// A partner that comes later lies in the vertex's own part or in a separator above it, so the parts stay
/// separated.
void delay_after_partners(Order& order, const Vertices& partner_of) {
  const auto size = static_cast<Vertex>(order.steps.size());
  Vertices step_of(size);
  for (Vertex step = 0; step < size; ++step) step_of[order.steps[step]] = step;
  Vertices follower(size, -1);
  Vertices steps;
  steps.reserve(size);
  Vertex step = 0;
  const auto take = [&](Vertex count) {
    const std::size_t before = steps.size();
    for (const Vertex end = step + count; step < end; ++step) {
      const Vertex v = order.steps[step];
      if (partner_of[v] >= 0 && step_of[partner_of[v]] > step) {
        follower[partner_of[v]] = v;
      } else {
        steps.push_back(v);
        if (follower[v] >= 0) steps.push_back(follower[v]);
      }
    }
    return static_cast<Vertex>(steps.size() - before);
  };
  for (Vertex& part : order.parts) part = take(part);
  take(size - step);
  order.steps = std::move(steps);
}

}  // namespace lacuna::detail::ordering
