// Multilevel bisection. The graph is coarsened into clusters, and the coarsest is cut at the front of a
// breadth-first search. On each finer graph, a maximum flow then makes the separator smaller.
#include "ordering/separator.hpp"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace lacuna::detail::ordering {
namespace {

using SideWeights = std::array<double, 3>;

SideWeights weights_of(const Graph& graph, const Sides& sides) {
  std::array<Index, 3> weights{};
  for (Vertex v = 0; v < graph.size(); ++v) weights[sides[v]] += graph.weight(v);
  return {static_cast<double>(weights[0]), static_cast<double>(weights[1]), static_cast<double>(weights[2])};
}

/// The ratio cut, with a steep penalty on unbalanced halves, which would make the recursion deep.
double cost_of(const SideWeights& weights) {
  const auto [first, second, between] = weights;
  const double imbalance = greater(1.0, (first + second) / (4 * lesser(first, second) + 1));
  return (between + 0.5) / (first * second + 1e-9) * (imbalance * imbalance) * (imbalance * imbalance);
}

/// At each step of a search, its queue separates the visited vertices from those not yet reached. This takes
/// the best step.
Sides cut_at_front(const Graph& graph, const SearchOrder& search) {
  std::vector<double> before(graph.size() + 1);
  for (Vertex k = 0; k < graph.size(); ++k) before[k + 1] = before[k] + graph.weight(search.order[k]);
  Vertex best = 0;
  double least = HUGE_VAL;
  for (Vertex k = 0; k < graph.size(); ++k) {
    const double found = before[search.found[k]];
    const double cost = cost_of({before[k + 1], before.back() - found, found - before[k + 1]});
    if (cost < least) std::tie(least, best) = std::pair(cost, k);
  }
  Sides sides(graph.size());
  for (Vertex k = 0; k < graph.size(); ++k)
    sides[search.order[k]] = k <= best ? first_half : k < search.found[best] ? separator : second_half;
  return sides;
}

/// Replaces the separator by a minimum cut within `layers` edges of it, if that is better.
void refine_separator(const Graph& graph, Sides& sides, int layers) {
  // On tetrahedra, 0.45 costs 15% more operations, and 0.25 saves 1%.
  constexpr double least_share = 0.35;  // Of each half that stays outside the band, so that balance is kept.
  // Beyond this the graph is no mesh, and the flow would take seconds.
  constexpr Index most_edges = 4'000'000;
  const SideWeights weights = weights_of(graph, sides);
  const double kept = least_share * (weights[0] + weights[1] + weights[2]);
  std::array spare{weights[0] - kept, weights[1] - kept};
  Vertices band;
  std::vector<std::uint8_t> is_in_band(graph.size());
  for (Vertex v = 0; v < graph.size(); ++v) {
    if (sides[v] == separator) band.push_back(v), is_in_band[v] = 1;
  }
  for (std::size_t k = 0; layers-- > 0;) {
    for (const std::size_t end = band.size(); k < end; ++k) {
      for (const Vertex w : graph.neighbours(band[k])) {
        if (is_in_band[w] != 0 || spare[sides[w]] < graph.weight(w)) continue;
        spare[sides[w]] -= graph.weight(w);
        is_in_band[w] = 1;
        band.push_back(w);
      }
    }
  }
  Index edges = 0;
  for (const Vertex v : band) edges += std::ssize(graph.neighbours(v));
  if (band.empty() || edges > most_edges) return;
  double least = cost_of(weights);
  for (Sides& cut : minimum_cuts(graph, sides, band)) {
    if (const double cost = cost_of(weights_of(graph, cut)); cost < least)
      least = cost, sides = std::move(cut);
  }
}

/// Every other search starts where the last one ended, which is a nearly peripheral vertex.
Sides best_of_searches(const Graph& graph, int searches, int layers) {
  Sides best;
  double least = HUGE_VAL;
  Vertex last = graph.size() - 1;
  for (int number = 0; number < searches; ++number) {
    const SearchOrder search = breadth_first(
        graph, number % 2 == 1 ? last : static_cast<Vertex>(Index{graph.size()} * number / searches));
    last = search.order.back();
    Sides sides = cut_at_front(graph, search);
    refine_separator(graph, sides, layers);
    if (const double cost = cost_of(weights_of(graph, sides)); cost < least)
      least = cost, best = std::move(sides);
  }
  return best;
}

Sides cut_clusters(const Graph& graph, int searches) {
  // On Delaunay meshes, 100 costs up to 11% more operations, and 1600 saves up to 7%. Clusters of 4 or 16
  // change them by under 4%.
  constexpr Vertex coarsest = 400;
  constexpr Vertex cluster_size = 8;
  if (graph.size() <= coarsest) return best_of_searches(graph, searches, 4);
  Vertices cluster_of;
  const Vertex clusters = grow_clusters(graph, cluster_size, cluster_of);
  if (clusters > graph.size() / 3 * 2) return best_of_searches(graph, 2, 1);
  const Sides coarse = cut_clusters(contracted(graph, cluster_of, clusters), searches);
  Sides sides(graph.size());
  for (Vertex v = 0; v < graph.size(); ++v) sides[v] = coarse[cluster_of[v]];
  refine_separator(graph, sides, 2);
  return sides;
}

}  // namespace

Sides separate(const Graph& graph) {
  // Large separators cause nearly all of the operations, so small graphs get little effort. From 500 to 8000,
  // the operations change by under 8%.
  constexpr Vertex small = 2000;
  if (graph.size() <= small) return best_of_searches(graph, 2, 1);
  return cut_clusters(graph, std::clamp(graph.size() / small, 2, 16));
}

}  // namespace lacuna::detail::ordering
