// The orders of elimination, and their predicted fill.
#include "ordering/ordering.hpp"

#include <numeric>
#include <set>

#include "support/support.hpp"

namespace {

namespace ordering = la::detail::ordering;
using Links = std::vector<std::set<ordering::Vertex>>;

void link(Links& links, la::Index from, la::Index to) {
  if (from == to) return;
  links[from].insert(static_cast<ordering::Vertex>(to));
  links[to].insert(static_cast<ordering::Vertex>(from));
}

Links grid_links(la::Index side) {
  Links links(side * side);
  for (la::Index v = 0; v < side * side; ++v) {
    if (v % side > 0) link(links, v, v - 1);
    if (v >= side) link(links, v, v - side);
  }
  return links;
}

Links random_links(la::Index size, la::Index count) {
  Links links(size);
  while (count-- > 0) link(links, random_below(size), random_below(size));
  return links;
}

ordering::Graph graph_of(const Links& links) {
  ordering::Graph graph;
  for (const auto& neighbours : links) {
    graph.adjacency.insert(graph.adjacency.end(), neighbours.begin(), neighbours.end());
    graph.starts.push_back(std::ssize(graph.adjacency));
  }
  return graph;
}

/// By carrying out the elimination.
double entries_of_factor(Links links, const ordering::Vertices& steps) {
  double entries = 0;
  for (const ordering::Vertex v : steps) {
    entries += static_cast<double>(links[v].size() + 1);
    for (const ordering::Vertex w : links[v]) {
      links[w].insert(links[v].begin(), links[v].end());
      links[w].erase(v);
      links[w].erase(w);
    }
  }
  return entries;
}

/// Whether each link stays within a part, or leads to a separator above it.
bool parts_are_separated(const Links& links, const ordering::Order& order) {
  std::vector<la::Index> heap_number(links.size());
  auto step = order.steps.begin();
  auto part = order.parts.begin();
  for (la::Index row = (std::ssize(order.parts) + 1) / 2; row > 0; row /= 2) {
    for (la::Index number = row; number < 2 * row; ++number, ++part) {
      for (la::Index k = 0; k < *part; ++k) heap_number[*step++] = number;
    }
  }
  for (std::size_t v = 0; v < links.size(); ++v) {
    for (const ordering::Vertex w : links[v]) {
      la::Index below = heap_number[v];
      while (below > heap_number[w]) below /= 2;
      if (heap_number[v] >= heap_number[w] && below != heap_number[w]) return false;
    }
  }
  return step == order.steps.end();
}

}  // namespace

BOOST_AUTO_TEST_SUITE(elimination_orders)

BOOST_AUTO_TEST_CASE(orders_are_permutations_with_the_predicted_fill) {
  Links with_hub = grid_links(25);
  for (la::Index v = 0; v < 625; ++v) link(with_hub, 7, v);
  for (const Links& links : {grid_links(1), grid_links(30), with_hub, random_links(900, 0),
                             random_links(900, 500), random_links(300, 600)}) {
    const ordering::Graph graph = graph_of(links);
    ordering::Vertices all(links.size());
    std::iota(all.begin(), all.end(), 0);
    for (const ordering::Order& order : {dissection(graph), minimum_degree(graph)}) {
      BOOST_TEST_REQUIRE(std::ranges::is_permutation(order.steps, all));
      BOOST_TEST(fill_of(graph, order.steps).entries == entries_of_factor(links, order.steps));
      if (!order.parts.empty()) BOOST_TEST(parts_are_separated(links, order));
    }
  }
}

BOOST_AUTO_TEST_CASE(dissection_beats_minimum_degree_on_a_mesh) {
  const Links links = grid_links(200);
  const ordering::Graph graph = graph_of(links);
  const ordering::Order order = dissection(graph);
  BOOST_TEST(parts_are_separated(links, order));
  BOOST_TEST(fill_of(graph, order.steps).operations < fill_of(graph, minimum_degree(graph).steps).operations);
  BOOST_TEST(dissection(graph).steps == order.steps);
}

BOOST_AUTO_TEST_CASE(a_star_fills_nothing_in) {
  Links links(20'000);
  for (la::Index v = 19'000; v < 20'000; ++v) link(links, 0, v);
  const ordering::Graph graph = graph_of(links);
  BOOST_TEST(fill_of(graph, dissection(graph).steps).entries == 21'000);
}

BOOST_AUTO_TEST_CASE(rows_without_a_pivot_follow_their_partners) {
  const Links links = grid_links(40);
  const ordering::Graph graph = graph_of(links);
  std::vector<std::uint8_t> lacks_pivot(links.size());
  for (std::size_t v = 0; v < links.size(); v += 3) lacks_pivot[v] = 1;
  const ordering::Vertices partners = pivot_partners(graph, lacks_pivot).value_or(ordering::Vertices());
  BOOST_TEST_REQUIRE(partners.size() == links.size());
  ordering::Order order = dissection(graph);
  delay_after_partners(order, partners);
  BOOST_TEST(parts_are_separated(links, order));
  std::set<ordering::Vertex> unused;
  for (const ordering::Vertex v : order.steps) {
    if (lacks_pivot[v] == 0) unused.insert(v);
    if (lacks_pivot[v] != 0) BOOST_TEST((links[v].contains(partners[v]) && unused.erase(partners[v]) == 1));
  }
  BOOST_TEST(!pivot_partners(graph, std::vector<std::uint8_t>(links.size(), 1)));
}

BOOST_AUTO_TEST_SUITE_END()
