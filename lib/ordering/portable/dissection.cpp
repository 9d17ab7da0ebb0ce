// Multilevel nested dissection. The graph is coarsened once. On the way back, each finer graph takes over the
// whole tree, refines all its separators together, and cuts the leaves that have grown large. So the launches
// don't depend on the number of parts, and the work is about linear in the edges.
#include <numeric>

#include "base/watcher.hpp"
#include "dynamic/vectors.hpp"
#include "ordering/groups.hpp"
#include "ordering/ordering.hpp"
#include "ordering/tree.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail::ordering {
namespace {

Vertices on_host(const Array<std::int32_t>& array) {
  Vertices copy(array.size);
  current_device().transfer(copy.data(), array.data(), array.size * Index{sizeof(Vertex)});
  return copy;
}

Index weight_at_depth(const WeightedGraph& graph, const Tree& tree, int depth) {
  const Vertices weights = on_host({weights_of_parts(graph, tree).buffer, Index{2} << depth});
  return std::accumulate(weights.begin() + (Index{1} << depth), weights.end(), Index{0});
}

/// On a regular grid, a tilted separator has steps, which must travel to its edge before anything is gained.
/// That takes a cube of hexahedra from 1.6 times the least operations to 1.1. It spoils the separators below,
/// so it is undone where it gains little.
void flatten_separators(const WeightedGraph& graph, Tree& tree) {
  constexpr int most_depths = 5;
  constexpr double least_gain = 0.02;
  // In a plane, the top separator's square is about the number of vertices, and its operations take little
  // time.
  const Index top = weight_at_depth(graph, tree, 0);
  if (top * top < 20 * graph.size()) return;
  const auto kept = current_device().array<Part>(graph.size());
  const Index bytes = graph.size() * Index{sizeof(Part)};
  for (int depth = 0, failures = 0; depth < lesser(most_depths, tree.deepest) && failures < 2; ++depth) {
    const auto before = static_cast<double>(weight_at_depth(graph, tree, depth));
    current_device().copy(kept.data(), tree.part_of.data(), bytes);
    refine_separators(graph, tree, {.runs = 3, .rounds = 128, .drift = 60, .depth = depth});
    const double gain = 1 - static_cast<double>(weight_at_depth(graph, tree, depth)) / before;
    if (gain >= least_gain) continue;
    current_device().copy(tree.part_of.data(), kept.data(), bytes);
    ++failures;
  }
}

/// `finest` is the size of the given graph.
void dissect(const WeightedGraph& graph, Tree& tree, Index finest) {
  // With 512 or 768, or with leaves of 64, the operations on meshes change by under 6%.
  constexpr Index coarsest = 256;
  constexpr Index leaf_size = 112;
  constexpr Index most_searches = 16;
  constexpr Refinement thinning{.runs = 2, .rounds = 2};
  // With 2 runs, factoring again takes 4% longer on an H100, and the first solve as long.
  constexpr Refinement usual{.runs = 4, .rounds = 4, .moves_sets = true};
  // Small graphs cost little, and decide the large separators' shapes. This saves 15% on a cube.
  constexpr Refinement annealing{.runs = 12, .rounds = 4, .moves_sets = true, .allowance = 600};
  Device& device = current_device();
  const Index size = graph.size();
  if (size <= coarsest) {
    tree.part_of = tabulate<Part>(device, size, [] LACUNA_HD(Index /*v*/) { return 1; });
  } else {
    const auto [coarse, pair_of] = coarsened(graph);
    dissect(coarse, tree, finest);
    const Part* parts = tree.part_of.data();
    const std::int32_t* pairs = pair_of.data();
    tree.part_of = tabulate<Part>(device, size, [=] LACUNA_HD(Index v) { return parts[pairs[v]]; });
    // A leaf that was a clique may not be one now.
    Tree::Kind* kinds = tree.kinds.data();
    for_each(device, tree.parts(), [=] LACUNA_HD(Index part) {
      if (kinds[part] == Tree::unsplittable) kinds[part] = Tree::leaf;
    });
  }
  Watcher::tell();
  refine_separators(graph, tree, thinning);
  if (size == finest) {
    refine_separators(graph, tree, usual);
    flatten_separators(graph, tree);
  }
  const auto searches =
      static_cast<int>(std::clamp<Index>(finest / greater<Index>(size, 1), 1, most_searches));
  while (split_leaves(graph, tree, size == finest ? leaf_size : coarsest * 3 / 4, searches))
    refine_separators(graph, tree, thinning);
  refine_separators(graph, tree, 8 * size < finest ? annealing : usual);
}

/// Numbers the parts in the order of elimination. The subtrees at the level `top` come first, each in
/// postorder, and then the separators above them, level by level.
struct Ranks {
  int top;
  int deepest;

  LACUNA_INLINE Index count() const { return (Index{2} << deepest) + (Index{1} << top); }

  LACUNA_INLINE Index of(Part part) const {
    const int depth = depth_of(part);
    const Index across = part - (Part{1} << depth);
    if (depth < top) return count() - (Index{2} << depth) + across;
    Index finished = 0;
    for (Index above = across / 2; above > 0; above /= 2) finished += above;
    return (across + 1) * ((Index{2} << (deepest - depth)) - 1) - 1 + finished;
  }
};

/// As in Order.
Vertices sizes_of_parts(const Array<std::int32_t>& weights, int top) {
  const Index count = (Index{2} << top) - 1;
  const auto sizes = filled_with_bytes<std::int32_t>(current_device(), count, 0);
  std::int32_t* out = sizes.data();
  const std::int32_t* own = weights.data();
  for_each(current_device(), weights.size, [=] LACUNA_HD(Index number) {
    if (own[number] == 0) return;
    auto part = static_cast<Part>(number);
    part >>= greater(depth_of(part) - top, 0);
    const Index row = Index{1} << depth_of(part);
    atomic_add(out + count + 1 - 3 * row + part, own[number]);
  });
  return on_host(sizes);
}

Fill total_fill(const Array<Fill>& fills) {
  const DensePtr both = reshaped({fills.buffer, fills.data(), 2 * fills.size, 1, 1, 1, DType::f64}, 2);
  const auto sum = [&](Index k) {
    return reduced(ReduceOp::sum,
                   AnyVector(std::make_shared<DenseState>(part_of(*both, {0, fills.size, 1}, {k, 1, 1}))));
  };
  return {sum(0), sum(1)};
}

struct VertexOrder {
  Array<std::int32_t> steps;
  Vertices parts;
  Fill fill;
};

VertexOrder dissected(const WeightedGraph& graph, Index dense_rows) {
  // cuDSS works through the tree's leaves in parallel. 12 levels were fastest from 0.4 to 1.4 million rows.
  const int top = std::clamp(bits_for(graph.size() / 128 + 1) - 1, 1, 11);
  // Uneven halves take some branches this much deeper than the rest.
  constexpr int spare_levels = 6;
  Device& device = current_device();
  const Index size = graph.size();
  Tree tree{{},
            filled_with_bytes<Tree::Kind>(
                device, Index{2} << (lesser(bits_for(size / 128 + 1) + spare_levels, 28)), 0)};
  dissect(graph, tree, size);

  // A leaf that is too high goes down to the level at which the order of the parts has its leaves.
  tree.deepest = greater(tree.deepest, top);
  const Ranks ranks{top, tree.deepest};
  Part* part_of = tree.part_of.data();
  const Tree::Kind* kinds = tree.kinds.data();
  const auto rank_of = tabulate<std::int32_t>(device, size, [=] LACUNA_HD(Index v) {
    if (kinds[part_of[v]] != Tree::separator) part_of[v] <<= greater(top - depth_of(part_of[v]), 0);
    return ranks.of(part_of[v]);
  });
  const auto steps = device.array<std::int32_t>(size);
  const Array<Fill> fills =
      order_leaves(graph, tree, members_of_groups(rank_of, ranks.count())->csr, steps.data());
  add_fill_of_separators(graph, tree, dense_rows, fills.data());
  return {steps, sizes_of_parts(weights_of_parts(graph, tree), top), total_fill(fills)};
}

}  // namespace

Order dissection(const PatternPtr& symmetric, const Array<std::int32_t>& node_of, Index nodes) {
  Device& device = current_device();
  const CsrView csr = symmetric->csr;
  // Hubs would fill in nearly everything, so they are left out of the graph, and go last.
  const Index most_neighbours = hub_degree(csr.rows);
  const bool has_hubs = has_row_beyond(device, csr, most_neighbours);
  const std::int32_t* given = node_of.data();
  const auto group_of = tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    return csr.length(row) > most_neighbours ? nodes : given != nullptr ? given[row] : row;
  });
  const PatternPtr grouped = members_of_groups(group_of, nodes + 1);
  const CsrView members = grouped->csr;
  SparsePtr edges = make_sparse(symmetric, dense_filled(DType::f32, csr.nnz, 1, Layout::row_major, 1));
  if (has_hubs || given != nullptr) edges = sums_between(edges, group_of, nodes + (has_hubs ? 1 : 0));
  if (const Selection kept{false, {0, nodes, 1}, {}}; has_hubs)
    edges = formed(select(edges, Selections{kept, kept}));
  const WeightedGraph graph{
      edges, tabulate<std::int32_t>(device, nodes, [=] LACUNA_HD(Index v) { return members.length(v); })};
  const auto counted =
      tabulate<Index>(device, 1, [=] LACUNA_HD(Index /*only*/) { return members.length(nodes); });
  const Index hubs = has_hubs ? device.read(counted.data()) : 0;

  VertexOrder order = dissected(graph, hubs);
  order.parts.back() += static_cast<Vertex>(hubs);
  order.fill.add_columns(static_cast<double>(hubs), 0);
  order.fill.entries += static_cast<double>(hubs * csr.rows);
  const std::int32_t* steps = order.steps.data();
  const Array<Index> summed =
      prefix_sums(device, nodes, [=] LACUNA_HD(Index step) { return members.length(steps[step]); });
  const Index* starts = summed.data();
  const auto rows = device.array<std::int32_t>(csr.rows);
  std::int32_t* out = rows.data();
  for_each(device, nodes + 1, [=] LACUNA_HD(Index step) {
    const Index v = step < nodes ? steps[step] : nodes;
    for (Index k = 0; k < members.length(v); ++k)
      out[starts[step] + k] = members.columns[members.offsets[v] + k];
  });
  return {on_host(rows), std::move(order.parts), order.fill};
}

}  // namespace lacuna::detail::ordering
