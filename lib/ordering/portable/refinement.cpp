// Refines all separators at once. For a run of rounds, each gives vertices to just one of its halves, so
// those moves can't conflict. A vertex that moves pulls its neighbours in the other half into the separator.
// No result depends on the order of the threads.
#include "ordering/tree.hpp"

namespace lacuna::detail::ordering {
namespace {

/// Of each part with all that lies under it.
Array<std::int32_t> weights_of_subtrees(const Array<std::int32_t>& alone) {
  const auto sums = filled_with_bytes<std::int32_t>(current_device(), alone.size, 0);
  std::int32_t* out = sums.data();
  const std::int32_t* own = alone.data();
  for_each(current_device(), alone.size, [=] LACUNA_HD(Index part) {
    for (Index above = part; above > 0 && own[part] > 0; above /= 2) atomic_add(out + above, own[part]);
  });
  return sums;
}

struct Moves {
  CsrView graph;
  const std::int32_t* weights;
  const Tree::Kind* kinds;
  std::int32_t* subtrees;  // Their weights.
  std::uint8_t* is_stuck;  // It had no move, and nothing has changed around it since.
  int* last_busy_round;
  int run;
  int round;
  Refinement rules;
  const float* bids = nullptr;

  LACUNA_INLINE Part receiving_half(Part separator) const { return 2 * separator + (run + separator) % 2; }

  /// Where the vertex goes, which may be where it is.
  LACUNA_INLINE Part destination(Index v, const Part* part_of) const {
    const Part own = part_of[v];
    if (is_stuck[v] != 0) return own;
    is_stuck[v] = 1;
    if (kinds[own] != Tree::separator) return own;
    const Part half = receiving_half(own);
    const int depth = depth_of(half);
    // The deepest part that lies above or under each neighbour in that half.
    Part target = half;
    bool is_forked = false;
    Index pulled = 0;
    const Index end = graph.offsets[v + 1];
    for (Index entry = graph.offsets[v]; entry < end; ++entry) {
      const std::int32_t u = graph.columns[entry];
      const Part other = part_of[u];
      if (other <= own || other == target) continue;
      if (other >> (depth_of(other) - depth) != half) {
        pulled += weights[u];
      } else if (const Part common = common_ancestor(other, target); common == target) {
        if (!is_forked) target = other;
      } else if (common != other) {
        target = common, is_forked = true;
      }
    }
    return pulled == 0 || accepts(v, half, pulled) ? target : own;
  }

  LACUNA_INLINE bool accepts(Index v, Part half, Index pulled) const {
    // A bid that has grown this much belongs to a set that gains. With 1.0 or 0.7, meshes take 5 to 8% more
    // operations.
    constexpr float least_bid = 1.5F;
    constexpr Index most_lead = 60;
    if (rules.depth >= 0 && depth_of(half) != rules.depth + 1) return false;
    const Index to = subtrees[half];
    const Index from = subtrees[half ^ 1];
    const Index lead = 256 * (to - from) / greater<Index>(to + from, 1);
    if (lead > most_lead + rules.drift) return false;
    if (pulled < weights[v] || (bids != nullptr && bids[v] > least_bid)) return true;
    return lead <= rules.drift && 256 * pulled <= Index{256 + rules.allowance} * weights[v];
  }

  LACUNA_INLINE void wake(Index v) const { atomic_write(is_stuck + v, std::uint8_t{0}); }

  /// Pulls the neighbours of a vertex that moves. That also mends conflicts with other separators' moves.
  LACUNA_INLINE void pull(Index v, const Part* before, const Part* moved, Part* after) const {
    const Part own = moved[v];
    if (own == before[v]) return;
    const Part half = receiving_half(before[v]);
    atomic_write(last_busy_round, round);
    atomic_add(subtrees + half, weights[v]);
    atomic_add(subtrees + (half ^ 1), -weights[v]);
    wake(v);
    const Index end = graph.offsets[v + 1];
    for (Index entry = graph.offsets[v]; entry < end; ++entry) {
      const std::int32_t u = graph.columns[entry];
      const Part common = common_ancestor(own, moved[u]);
      if (common == own || common == moved[u]) continue;
      atomic_lower(after + u, common);
      wake(u);
      const Index last = graph.offsets[u + 1];
      for (Index next = graph.offsets[u]; next < last; ++next) wake(graph.columns[next]);
    }
  }
};

/// Vertices that pull the same neighbours may gain only if they move together, as an element's face does. The
/// exact set takes a maximum flow. Here each bids for a share of its neighbours' weight, and raises its bid
/// while it gets less than its own (Sinkhorn's scaling). That saves 20% of plate's operations, and 25% of
/// oseen's.
Array<float> bids_of(const Moves& moves, const Part* part_of) {
  constexpr int sweeps = 5;
  constexpr Part no_part = ~0U;
  Device& device = current_device();
  const CsrView csr = moves.graph;
  const auto offered = device.array<float>(csr.rows);
  const auto shared = device.array<float>(csr.rows);
  float* bids = offered.data();
  float* shares = shared.data();
  const auto halves = tabulate<Part>(device, csr.rows, [=] LACUNA_HD(Index v) {
    const bool can_move = moves.kinds[part_of[v]] == Tree::separator;
    bids[v] = can_move ? 1 : 0;
    shares[v] = 1;
    return can_move ? moves.receiving_half(part_of[v]) ^ 1 : no_part;
  });
  const Part* giving_half = halves.data();
  for (int sweep = 0; sweep < sweeps; ++sweep) {
    for_each(device, csr.rows, [=] LACUNA_HD(Index u) {
      if (shares[u] == 0) return;
      float sum = 0;
      const Index end = csr.offsets[u + 1];
      for (Index entry = csr.offsets[u]; entry < end; ++entry) {
        const std::int32_t v = csr.columns[entry];
        if (is_within(part_of[u], giving_half[v])) sum += bids[v] * static_cast<float>(moves.weights[v]);
      }
      shares[u] = sum > 0 ? static_cast<float>(moves.weights[u]) / sum : 0;
    });
    for_each(device, csr.rows, [=] LACUNA_HD(Index v) {
      if (bids[v] == 0) return;
      float sum = 0;
      const Index end = csr.offsets[v + 1];
      for (Index entry = csr.offsets[v]; entry < end; ++entry)
        sum += is_within(part_of[csr.columns[entry]], giving_half[v]) ? shares[csr.columns[entry]] : 0;
      bids[v] = sum > 0 ? 1 / sum : 0;
    });
  }
  return offered;
}

}  // namespace

Array<std::int32_t> weights_of_parts(const WeightedGraph& graph, const Tree& tree) {
  // A thread adds up a run of vertices, which mostly lie in one part.
  constexpr Index run = 8;
  const auto sums = filled_with_bytes<std::int32_t>(current_device(), tree.parts(), 0);
  std::int32_t* out = sums.data();
  const Part* part_of = tree.part_of.data();
  const std::int32_t* weights = graph.weights.data();
  const Index size = graph.size();
  for_each(current_device(), ceil_div(size, run), [=] LACUNA_HD(Index number) {
    std::int32_t sum = 0;
    const Index end = lesser(size, (number + 1) * run);
    for (Index v = number * run; v < end; ++v) {
      sum += weights[v];
      if (v + 1 == end || part_of[v + 1] != part_of[v]) atomic_add(out + part_of[v], sum), sum = 0;
    }
  });
  return sums;
}

void refine_separators(const WeightedGraph& graph, Tree& tree, const Refinement& rules) {
  constexpr int rounds_per_look = 8;
  if (tree.deepest <= greater(rules.depth, 0)) return;
  Device& device = current_device();
  const Index size = graph.size();
  const auto wanted = device.array<Part>(size);
  const auto is_stuck = device.array<std::uint8_t>(size);
  const auto busy = filled_with_bytes<int>(device, 1, 0);
  Array<Part> next = device.array<Part>(size);
  for (int run = 0; run < rules.runs; ++run) {
    const Array<std::int32_t> subtrees = weights_of_subtrees(weights_of_parts(graph, tree));
    for (int round = 0; round < rules.rounds; ++round) {
      if (round > 0 && round % rounds_per_look == 0 && device.read(busy.data()) != round - 1) break;
      Moves moves{graph.csr(),
                  graph.weights.data(),
                  tree.kinds.data(),
                  subtrees.data(),
                  is_stuck.data(),
                  busy.data(),
                  run,
                  round,
                  rules};
      if (round > 0 || run + 2 >= rules.runs) moves.rules.allowance = 0;
      if (run + 1 == rules.runs) moves.rules.drift = 0;
      const Part* before = tree.part_of.data();
      const Array<float> bids = rules.moves_sets && round == 1 ? bids_of(moves, before) : Array<float>{};
      moves.bids = bids.data();
      if (round == 0 || moves.bids != nullptr) device.fill_bytes(is_stuck.data(), 0, size);
      Part* moved = wanted.data();
      Part* after = next.data();
      for_each(device, size, [=] LACUNA_HD(Index v) { after[v] = moved[v] = moves.destination(v, before); });
      for_each(device, size, [=] LACUNA_HD(Index v) { moves.pull(v, before, moved, after); });
      std::swap(tree.part_of, next);
    }
  }
}

}  // namespace lacuna::detail::ordering
