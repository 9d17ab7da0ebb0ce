// Nested dissection: a separator is eliminated after its two halves, which are ordered in the same way.
#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "ordering/ordering.hpp"
#include "ordering/separator.hpp"

namespace lacuna::detail::ordering {
namespace {

/// Parts are numbered as in a heap: 1 is the top separator, and 2k and 2k + 1 lie under k.
class Dissector {
 public:
  Dissector(const Graph& whole, int levels)
      : part_of(whole.size()), whole_(whole), leaves_(1 << (levels - 1)) {}

  /// `labels` holds the number of each of the subgraph's vertices in the whole graph. It is left in the order
  /// of elimination.
  void divide(const Graph& graph, std::span<Vertex> labels, Vertex part, int depth) {
    // From 100 to 400, the operations on Delaunay meshes change by under 1%.
    constexpr Vertex leaf_size = 200;
    constexpr Vertex task_size = 2000;
    constexpr int most_depth = 48;
    if (graph.size() <= leaf_size) {
      order_by_degree(whole_, labels);
      return make_leaf(labels, part);
    }
    const Sides sides = separate(graph);
    std::array<Vertices, 3> members;
    for (Vertex v = 0; v < graph.size(); ++v) members[sides[v]].push_back(v);
    const Vertices given(labels.begin(), labels.end());
    if (members[first_half].empty() || members[second_half].empty() || depth == most_depth) {
      std::ranges::transform(minimum_degree(graph).steps, labels.begin(), [&](Vertex v) { return given[v]; });
      return make_leaf(labels, part);
    }
    auto next = labels.begin();
    for (const Vertices& side : members)
      next = std::ranges::transform(side, next, [&](Vertex v) { return given[v]; }).out;
    for (const Vertex v : labels.last(members[separator].size())) part_of[v] = part;
    const auto divide_half = [&](int half) {
      divide(subgraph(graph, members[half]), labels.subspan(half * members[0].size(), members[half].size()),
             part < leaves_ ? 2 * part + half : part, depth + 1);
    };
    if (graph.size() > task_size) return in_parallel(2, divide_half);
    divide_half(0);
    divide_half(1);
  }

  Vertices part_of;

 private:
  void make_leaf(std::span<const Vertex> labels, Vertex part) {
    while (part < leaves_) part *= 2;
    for (const Vertex v : labels) part_of[v] = part;
  }

  const Graph& whole_;
  Vertex leaves_;
};

}  // namespace

bool is_hub(const Graph& graph, Vertex v) {
  const Index degree = std::ssize(graph.neighbours(v));
  return degree > 100 && degree * degree > Index{100} * graph.size();
}

Order dissection(const Graph& graph) {
  // cuDSS works through the tree's leaves in parallel. 12 levels were fastest from 0.4 to 1.4 million rows.
  const int levels =
      std::clamp(static_cast<int>(std::bit_width(static_cast<unsigned>(graph.size() / 128))), 2, 12);
  const auto position_of = [&](Vertex part) {
    const auto row = static_cast<Vertex>(std::bit_floor(static_cast<unsigned>(part)));
    return (1 << levels) - 2 * row + (part - row);
  };
  Vertices ordinary;
  Vertices hubs;
  for (Vertex v = 0; v < graph.size(); ++v) (is_hub(graph, v) ? hubs : ordinary).push_back(v);
  // In breadth-first order, neighbours are near each other in memory, and clusters grow compact.
  Vertices given =
      (hubs.empty() ? breadth_first(graph, 0) : breadth_first(subgraph(graph, ordinary), 0)).order;
  for (Vertex& v : given) v = ordinary[v];
  const Graph whole = subgraph(graph, given);
  Vertices labels(whole.size());
  std::iota(labels.begin(), labels.end(), 0);
  Dissector dissector(whole, levels);
  dissector.divide(whole, labels, 1, 0);

  Order order{Vertices(graph.size()), Vertices((1 << levels) - 1)};
  for (const Vertex part : dissector.part_of) ++order.parts[position_of(part)];
  Vertices next(order.parts.size());
  std::exclusive_scan(order.parts.begin(), order.parts.end(), next.begin(), 0);
  for (const Vertex v : labels) order.steps[next[position_of(dissector.part_of[v])]++] = given[v];
  std::ranges::copy(hubs, order.steps.begin() + whole.size());
  order.parts.back() += static_cast<Vertex>(hubs.size());
  return order;
}

}  // namespace lacuna::detail::ordering
