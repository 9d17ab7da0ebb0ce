// Heavy-edge matching by handshakes: two vertices pair up if each is the other's choice.
#include "ordering/groups.hpp"
#include "ordering/tree.hpp"

namespace lacuna::detail::ordering {
namespace {

constexpr std::int32_t no_mate = -1;

/// Each single vertex's best neighbour or -1.
void choose_mates(const WeightedGraph& graph, const std::int32_t* mates, bool only_singles,
                  std::int32_t* choices) {
  const CsrView csr = graph.csr();
  const auto* strengths = static_cast<const float*>(graph.edges->values->data);
  const std::int32_t* weights = graph.weights.data();
  for_each(current_device(), csr.rows, [=] LACUNA_HD(Index v) {
    if (mates[v] != no_mate) return;
    std::int32_t best = no_mate;
    float most = 0;
    const Index end = csr.offsets[v + 1];
    for (Index entry = csr.offsets[v]; entry < end; ++entry) {
      const std::int32_t u = csr.columns[entry];
      if (u == v || (only_singles && mates[u] != no_mate)) continue;
      // Both ends find the same rating. Light vertices go first, which keeps the weights even.
      const auto noise = static_cast<float>(4096 + scrambled(u + v, u ^ v) % 1024);
      const float rating = strengths[entry] * noise / static_cast<float>(weights[u] + weights[v]);
      if (rating > most) most = rating, best = u;
    }
    choices[v] = best;
  });
}

/// The leaves of a star, and vertices without neighbours, can't pair along an edge. So those that prefer the
/// same neighbour pair with each other.
void pair_siblings(const WeightedGraph& graph, std::int32_t* mates, const Array<std::int32_t>& choices) {
  const Index size = graph.size();
  std::int32_t* choice = choices.data();
  choose_mates(graph, mates, false, choice);
  for_each(current_device(), size, [=] LACUNA_HD(Index v) {
    choice[v] = static_cast<std::int32_t>(mates[v] != no_mate    ? size + 1
                                          : choice[v] == no_mate ? size
                                                                 : choice[v]);
  });
  const PatternPtr listed = members_of_groups(choices, size + 2);
  const CsrView siblings = listed->csr;
  for_each(current_device(), size, [=] LACUNA_HD(Index k) {
    const std::int32_t v = siblings.columns[k];
    const Index first = siblings.offsets[choice[v]];
    const Index other = first + ((k - first) ^ 1);
    if (choice[v] <= size && other < siblings.offsets[choice[v] + 1]) mates[v] = siblings.columns[other];
  });
}

Array<Index> numbers_of_pairs(Index size, const std::int32_t* mates) {
  return prefix_sums(current_device(), size, [=] LACUNA_HD(Index v) { return mates[v] < v ? 1 : 0; });
}

}  // namespace

std::pair<WeightedGraph, Array<std::int32_t>> coarsened(const WeightedGraph& graph) {
  // They leave about 15% of a mesh's vertices single.
  constexpr int handshakes = 4;
  Device& device = current_device();
  const Index size = graph.size();
  const auto matching = filled_with_bytes<std::int32_t>(device, size, 0xff);
  const auto choices = device.array<std::int32_t>(size);
  std::int32_t* mates = matching.data();
  const std::int32_t* choice = choices.data();
  for (int round = 0; round < handshakes; ++round) {
    choose_mates(graph, mates, true, choices.data());
    for_each(device, size, [=] LACUNA_HD(Index v) {
      if (mates[v] == no_mate && choice[v] != no_mate && choice[choice[v]] == v) mates[v] = choice[v];
    });
  }
  Array<Index> numbered = numbers_of_pairs(size, mates);
  Index count = total_of(numbered);
  if (10 * count > 7 * size) {
    pair_siblings(graph, mates, choices);
    numbered = numbers_of_pairs(size, mates);
    count = total_of(numbered);
  }
  const Index* numbers = numbered.data();
  const auto weights = device.array<std::int32_t>(count);
  std::int32_t* coarse = weights.data();
  const std::int32_t* fine = graph.weights.data();
  const auto pair_of = tabulate<std::int32_t>(device, size, [=] LACUNA_HD(Index v) {
    if (mates[v] < v) coarse[numbers[v]] = fine[v] + (mates[v] != no_mate ? fine[mates[v]] : 0);
    return numbers[greater<Index>(v, mates[v])];
  });
  return {{sums_between(graph.edges, pair_of, count), weights}, pair_of};
}

}  // namespace lacuna::detail::ordering
