// At each step of a search, its queue separates the visited vertices from those not yet reached. The search
// is breadth-first, or greedy, as in METIS's graph growing, which doesn't cut a cube at a slant. Leaves are
// small on the graph where they are cut, so one warp makes each search.
#include "ordering/groups.hpp"
#include "ordering/tree.hpp"

namespace lacuna::detail::ordering {
namespace {

/// The first `visited` vertices are one half, and those after the first `found` are the other.
struct Front {
  float cost;
  std::int32_t visited;
  std::int32_t found;
};

/// The ratio cut, with a steep penalty on unbalanced halves, which would make the tree deep.
LACUNA_INLINE float cost_of_cut(Index first, Index between, Index second) {
  const float imbalance =
      greater(1.0F, static_cast<float>(first + second) / static_cast<float>(3 * lesser(first, second)));
  const float squared = imbalance * imbalance;
  return static_cast<float>(2 * between + 1) / static_cast<float>(first * second) * squared * squared;
}

struct Visit {
  std::int32_t place;  // In the queue, where a greedy search may move it.
  std::int32_t found;  // How many were found before it.
};

/// All lanes make each call, and hold the same numbers.
struct LeafSearch {
  CsrView graph;
  const float* strengths;
  const float* inner_strengths;  // Of each vertex's edges within its part.
  const std::int32_t* weights;
  const Part* part_of;
  const std::int32_t* members;
  std::int32_t count;
  std::int32_t* queue;
  Visit* visits;  // Of each vertex.
  float* gains;   // Of each vertex in the queue: how much lighter the cut's edges become if it is visited.
  std::int32_t found = 0;
  Index found_weight = 0;

  LACUNA_INLINE void put(std::int32_t v, std::int32_t place) const {
    visits[v] = {place, place};
    queue[place] = v;
    gains[place] = -inner_strengths[v];
  }

  LACUNA_INLINE void start_at(std::int32_t v) {
    for_lanes(1, [&](int /*lane*/) { put(v, found); });
    ++found;
    found_weight += weights[v];
  }

  LACUNA_INLINE void visit(std::int32_t v, bool is_greedy) {
    const Part part = part_of[v];
    const Index end = graph.offsets[v + 1];
    for (Index first = graph.offsets[v]; first < end; first += warp_lanes) {
      const auto lanes = static_cast<int>(lesser<Index>(warp_lanes, end - first));
      const std::int32_t* others = graph.columns + first;
      const std::uint32_t are_new = lanes_where([&](int lane) {
        return lane < lanes && part_of[others[lane]] == part && visits[others[lane]].place < 0;
      });
      if (are_new == 0 && !is_greedy) continue;
      for_lanes(lanes, [&](int lane) {
        const std::int32_t u = others[lane];
        if ((are_new >> lane & 1) != 0) put(u, found + count_bits(are_new & ((1U << lane) - 1)));
        if (is_greedy && part_of[u] == part) gains[visits[u].place] += 2 * strengths[first + lane];
      });
      found += count_bits(are_new);
      found_weight +=
          lanes_sum([&](int lane) { return (are_new >> lane & 1) != 0 ? weights[others[lane]] : 0; });
    }
  }

  LACUNA_INLINE void bring_best_forward(std::int32_t first) const {
    // It looks no further, so that a graph whose fronts are wide takes linear time.
    constexpr int most_compared = 128;
    constexpr float most_gain = 4e6;
    const int least = least_over_lanes(lesser(found - first, +most_compared), [&](int k) {
      return static_cast<int>(most_gain - greater(-most_gain, lesser(gains[first + k], +most_gain))) *
                 most_compared +
             k;
    });
    for_lanes(1, [&](int /*lane*/) {
      const std::int32_t best = first + least % most_compared;
      const std::int32_t v = queue[best];
      gains[best] = gains[first];
      queue[visits[queue[first]].place = best] = queue[first];
      queue[visits[v].place = first] = v;
    });
  }

  /// After the component of `start`, it searches the others.
  LACUNA_INLINE Front best_front(std::int32_t start, bool is_greedy, Index total) {
    for_lanes(count, [&](int k) { visits[members[k]].place = -1; });
    found = 0;
    found_weight = 0;
    start_at(start);
    Front best{HUGE_VALF, 0, 0};
    Index visited_weight = 0;
    for (std::int32_t k = 0, unseen = 0; found < count; ++k) {
      for (; found == k; ++unseen) {
        if (visits[members[unseen]].place < 0) start_at(members[unseen]);
      }
      if (is_greedy) bring_best_forward(k);
      const std::int32_t v = queue[k];
      visit(v, is_greedy);
      visited_weight += weights[v];
      if (found == count) break;
      const float cost = cost_of_cut(visited_weight, found_weight - visited_weight, total - found_weight);
      if (cost < best.cost) best = {cost, k + 1, found};
    }
    return best;
  }
};

Array<float> strengths_within_parts(const WeightedGraph& graph, const Part* part_of) {
  const CsrView csr = graph.csr();
  const auto* strengths = static_cast<const float*>(graph.edges->values->data);
  return tabulate<float>(current_device(), csr.rows, [=] LACUNA_HD(Index v) {
    float sum = 0;
    const Index end = csr.offsets[v + 1];
    for (Index entry = csr.offsets[v]; entry < end; ++entry)
      sum += csr.columns[entry] != v && part_of[csr.columns[entry]] == part_of[v] ? strengths[entry] : 0;
    return sum;
  });
}

}  // namespace

bool split_leaves(const WeightedGraph& graph, Tree& tree, Index most, int searches) {
  Device& device = current_device();
  const Index size = graph.size();
  if (size <= most) return false;
  const Index parts = lesser(tree.parts(), tree.kinds.size / 2);
  const PatternPtr listed = members_of_groups({tree.part_of.buffer, size}, tree.parts());
  const CsrView members = listed->csr;
  Tree::Kind* kinds = tree.kinds.data();
  const Array<Index> numbered = prefix_sums(device, parts, [=] LACUNA_HD(Index part) {
    return kinds[part] == Tree::leaf && members.length(part) > most ? 1 : 0;
  });
  const Index leaves = total_of(numbered);
  if (leaves == 0) return false;
  const Index* numbers = numbered.data();

  const auto scratch = device.array<std::int32_t>(size * searches);
  const auto visited = device.array<Visit>(size * searches);
  Visit* visits = visited.data();
  const auto gained = device.array<float>(size * searches);
  float* gains = gained.data();
  const auto* strengths = static_cast<const float*>(graph.edges->values->data);
  const auto found = device.array<Front>(leaves * searches);
  std::int32_t* queues = scratch.data();
  Front* fronts = found.data();
  Part* part_of = tree.part_of.data();
  const CsrView csr = graph.csr();
  const std::int32_t* weights = graph.weights.data();
  const Array<float> summed =
      searches > 1 ? strengths_within_parts(graph, part_of) : filled_with_bytes<float>(device, size, 0);
  const Array<std::int32_t> weighed = weights_of_parts(graph, tree);
  const float* inner_strengths = summed.data();
  const std::int32_t* totals = weighed.data();
  for_each<warp_lanes>(device, leaves * searches, [=] LACUNA_HD(Index job) {
    const Index part = partition_point(0, parts, [&](Index k) { return numbers[k + 1] <= job / searches; });
    const Index number = job % searches;
    const Index first = members.offsets[part];
    const auto count = static_cast<std::int32_t>(members.length(part));
    LeafSearch search{csr,
                      strengths,
                      inner_strengths,
                      weights,
                      part_of,
                      members.columns + first,
                      count,
                      queues + number * size + first,
                      visits + number * size,
                      gains + number * size + first};
    std::int32_t start = search.members[scrambled(part, number) % count];
    // A search ends at a nearly peripheral vertex, from which the fronts are flatter.
    if (number % 2 == 0) search.best_front(start, false, totals[part]), start = search.queue[count - 1];
    const Front front = search.best_front(start, number % 4 != 0, totals[part]);
    if (is_first_lane<warp_lanes>()) fronts[job] = front;
  });

  const auto depth = filled_with_bytes<Part>(device, 1, 0xff);
  Part* shallowness = depth.data();
  for_each(device, size, [=] LACUNA_HD(Index v) {
    const Part part = part_of[v];
    if (part >= parts || numbers[part + 1] == numbers[part]) return;
    const Front* own = fronts + numbers[part] * searches;
    int best = 0;
    for (int number = 1; number < searches; ++number)
      best = own[number].cost < own[best].cost ? number : best;
    const Visit visit = visits[size * best + v];
    const bool is_cut = own[best].visited > 0;
    if (visit.place == 0) {
      kinds[part] = is_cut ? Tree::separator : Tree::unsplittable;
      atomic_lower(shallowness, ~part);
    }
    if (is_cut)
      part_of[v] = visit.place < own[best].visited ? 2 * part
                   : visit.found < own[best].found ? part
                                                   : 2 * part + 1;
  });
  tree.deepest = greater(tree.deepest, depth_of(~device.read(shallowness)) + 1);
  return true;
}

}  // namespace lacuna::detail::ordering
