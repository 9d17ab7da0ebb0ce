// The orders of elimination, and their predicted fill.
#include "ordering/ordering.hpp"

#include <Eigen/Geometry>
#include <numeric>
#include <ranges>
#include <set>

#include "solve/structure/nodes.hpp"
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

/// Each `node_size` consecutive vertices stay together.
ordering::Order dissection_of(const Links& links, la::Index node_size = 1) {
  const ordering::Graph graph = graph_of(links);
  const la::Index size = graph.size();
  const auto a = la::SparseMatrix<float>::from_csr(size, size, graph.starts, graph.adjacency,
                                                   std::vector<float>(graph.adjacency.size(), 1));
  const la::detail::Nodes nodes =
      node_size > 1 ? la::detail::consecutive_nodes(size, node_size) : la::detail::Nodes{1, size};
  return ordering::dissection(state_of(a)->pattern, nodes.of_row, nodes.count);
}

/// Each point is linked to the 26 around it.
Links cube_links(la::Index side) {
  Links links(side * side * side);
  const auto place = [&](la::Index v) {
    return Eigen::Array3<la::Index>(v % side, v / side % side, v / side / side);
  };
  for (la::Index v = 0; v < std::ssize(links); ++v) {
    for (la::Index k = 0; k < 13; ++k) {
      const la::Index w = v + (k % 3 - 1) + side * (k / 3 % 3 - 1 + side * (k / 9 - 1));
      if (w >= 0 && (place(v) - place(w)).abs().maxCoeff() == 1) link(links, v, w);
    }
  }
  return links;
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
    for (const ordering::Order& order : {dissection_of(links), minimum_degree(graph)}) {
      BOOST_TEST_REQUIRE(std::ranges::is_permutation(order.steps, all));
      BOOST_TEST(fill_of(graph, order.steps).entries == entries_of_factor(links, order.steps));
      if (!order.parts.empty()) BOOST_TEST(parts_are_separated(links, order));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_cube_is_cut_about_as_well_as_by_its_middle_planes) {
  constexpr la::Index side = 24;
  const Links links = cube_links(side);
  const ordering::Graph graph = graph_of(links);
  ordering::Vertices by_planes;
  using Box = Eigen::AlignedBox<la::Index, 3>;
  const std::function<void(const Box&)> cut = [&](const Box& box) {
    if (box.isEmpty()) return;
    int axis = 0;
    if (box.sizes().maxCoeff(&axis) == 0)
      return by_planes.push_back(
          static_cast<ordering::Vertex>(box.min().dot(Box::VectorType(1, side, side * side))));
    const la::Index middle = box.center()[axis];
    for (const auto& [first, last] :
         {std::pair(box.min()[axis], middle - 1), {middle + 1, box.max()[axis]}, {middle, middle}}) {
      Box part = box;
      part.min()[axis] = first;
      part.max()[axis] = last;
      cut(part);
    }
  };
  cut(Box(Box::VectorType::Zero(), Box::VectorType::Constant(side - 1)));
  const ordering::Order order = dissection_of(links);
  const double operations = fill_of(graph, order.steps).operations;
  BOOST_TEST(parts_are_separated(links, order));
  BOOST_TEST(operations < 1.6 * fill_of(graph, by_planes).operations);
  BOOST_TEST(operations < fill_of(graph, minimum_degree(graph).steps).operations);
  BOOST_TEST(std::abs(order.fill.operations / operations - 1) < 0.1);
  BOOST_TEST(dissection_of(links).steps == order.steps);
}

BOOST_AUTO_TEST_CASE(hubs_loose_parts_and_cliques_are_dissected) {
  Links mixed = grid_links(90);
  mixed.resize(30'000);
  for (la::Index v = 0; v < 30'000; v += 2) link(mixed, 29'999, v);
  for (la::Index v = 9000; v < 9400; ++v) {
    for (la::Index w = 9000; w < v; ++w) link(mixed, v, w);
  }
  for (la::Index v = 10'000; v < 20'000; ++v) link(mixed, v, v / 500 * 500);
  for (la::Index v = 20'001; v < 25'000; ++v) link(mixed, v, v - 1);
  for (const Links& links : {mixed, random_links(6000, 9000), random_links(6000, 0)}) {
    for (const la::Index node_size : {1, 3}) {
      ordering::Order order = dissection_of(links, node_size);
      BOOST_TEST(parts_are_separated(links, order));
      std::ranges::sort(order.steps);
      BOOST_TEST(std::ranges::equal(order.steps, std::views::iota(0, static_cast<int>(links.size()))));
    }
  }
  const ordering::Graph graph = graph_of(mixed);
  BOOST_TEST(fill_of(graph, dissection_of(mixed).steps).entries <
             1.5 * fill_of(graph, minimum_degree(graph).steps).entries);
}

BOOST_AUTO_TEST_CASE(the_fill_of_a_graph_without_small_cuts_has_the_right_magnitude) {
  const Links links = random_links(20'000, 120'000);
  const ordering::Order order = dissection_of(links);
  BOOST_TEST(order.fill.operations > 0.3 * fill_of(graph_of(links), order.steps).operations);
}

BOOST_AUTO_TEST_CASE(a_star_fills_nothing_in) {
  Links links(20'000);
  for (la::Index v = 19'000; v < 20'000; ++v) link(links, 0, v);
  const ordering::Graph graph = graph_of(links);
  BOOST_TEST(fill_of(graph, dissection_of(links).steps).entries == 21'000);
}

BOOST_AUTO_TEST_CASE(rows_without_a_pivot_follow_their_partners) {
  const Links links = grid_links(40);
  const ordering::Graph graph = graph_of(links);
  std::vector<std::uint8_t> lacks_pivot(links.size());
  for (std::size_t v = 0; v < links.size(); v += 3) lacks_pivot[v] = 1;
  const ordering::Vertices partners = pivot_partners(graph, lacks_pivot).value_or(ordering::Vertices());
  BOOST_TEST_REQUIRE(partners.size() == links.size());
  ordering::Order order = dissection_of(links);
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
