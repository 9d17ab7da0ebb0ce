// Minimum degree within each leaf. A vertex's neighbours are a row of bits: one for each member, and then
// those of the separators around the leaf, which are hashed and so may be undercounted.
#include "ordering/tree.hpp"

namespace lacuna::detail::ordering {
namespace {

constexpr int inner_words = 2;
constexpr int row_words = 8;
constexpr int most_members = 64 * inner_words;  // A larger leaf is taken in runs.

struct alignas(16) BitRow {
  std::uint64_t words[row_words];

  LACUNA_INLINE void flip_on(std::uint32_t bit) { words[bit / 64] |= std::uint64_t{1} << bit % 64; }
  LACUNA_INLINE bool has(std::uint32_t bit) const { return (words[bit / 64] >> bit % 64 & 1) != 0; }
};

struct LeafRun {
  const std::int32_t* members;  // In ascending order.
  int count;
  BitRow* rows;
  std::int32_t* degrees;

  LACUNA_INLINE void fill_row(const CsrView& graph, const std::int32_t* places, Index first, int k) const {
    BitRow row{};
    row.flip_on(k);
    const Index end = graph.offsets[members[k] + 1];
    for (Index entry = graph.offsets[members[k]]; entry < end; ++entry) {
      const Index place = places[graph.columns[entry]] - first;
      row.flip_on(place >= 0 && place < count
                      ? place
                      : most_members + scrambled(graph.columns[entry], 0) % (64 * (row_words - inner_words)));
    }
    degrees[k] = 0;
    for (const std::uint64_t word : row.words) degrees[k] += count_bits(word);
    rows[k] = row;
  }

  /// Eliminating the pivot joins its neighbours to this one.
  LACUNA_INLINE void absorb(int k, int pivot) const {
    int degree = degrees[k] - 1;
    for (int w = 0; w < row_words; ++w) {
      const std::uint64_t added = rows[pivot].words[w] & ~rows[k].words[w];
      if (added != 0) degree += count_bits(added), rows[k].words[w] |= added;
    }
    rows[k].words[pivot / 64] &= ~(std::uint64_t{1} << pivot % 64);
    degrees[k] = degree;
  }
};

}  // namespace

Array<Fill> order_leaves(const WeightedGraph& graph, const Tree& tree, CsrView parts, std::int32_t* steps) {
  constexpr std::int32_t eliminated = 1 << 20;
  Device& device = current_device();
  const Index size = graph.size();
  const auto placed = device.array<std::int32_t>(size);
  const auto counted = device.array<std::int32_t>(size);
  const auto bits = device.array<BitRow>(size);
  const auto found = filled_with_bytes<Fill>(device, tree.parts(), 0);
  std::int32_t* places = placed.data();
  std::int32_t* degrees = counted.data();
  BitRow* rows = bits.data();
  Fill* fills = found.data();
  for_each(device, size, [=] LACUNA_HD(Index k) {
    steps[k] = parts.columns[k];
    places[parts.columns[k]] = static_cast<std::int32_t>(k);
  });
  const CsrView csr = graph.csr();
  const std::int32_t* weights = graph.weights.data();
  const Part* part_of = tree.part_of.data();
  const Tree::Kind* kinds = tree.kinds.data();
  for_each<warp_lanes>(device, parts.rows, [=] LACUNA_HD(Index number) {
    const Index end = parts.offsets[number + 1];
    if (parts.length(number) == 0 || kinds[part_of[parts.columns[end - 1]]] == Tree::separator) return;
    Fill fill;
    for (Index first = parts.offsets[number]; first < end; first += most_members) {
      const LeafRun run{parts.columns + first, static_cast<int>(lesser<Index>(most_members, end - first)),
                        rows + first, degrees + first};
      for_lanes(run.count, [&](int k) { run.fill_row(csr, places, first, k); });
      for (int step = 0; step < run.count; ++step) {
        const int least =
            least_over_lanes(run.count, [&](int k) { return run.degrees[k] * most_members + k; });
        const int pivot = least % most_members;
        const double weight = weights[run.members[pivot]];
        // It doesn't know what the earlier runs have filled in, so it takes that to be everything.
        const Index neighbours = greater<Index>(least / most_members - 1,
                                                first > parts.offsets[number] ? end - first - step - 1 : 0);
        fill.add_columns(weight, weight * static_cast<double>(neighbours));
        for_lanes(run.count, [&](int k) {
          if (k == pivot) {
            run.degrees[k] = eliminated;
            steps[first + step] = run.members[k];
          } else if (run.rows[pivot].has(k)) {
            run.absorb(k, pivot);
          }
        });
      }
    }
    if (is_first_lane<warp_lanes>()) fills[part_of[parts.columns[end - 1]]] = fill;
  });
  return found;
}

void add_fill_of_separators(const WeightedGraph& graph, const Tree& tree, Index dense_rows, Fill* fills) {
  // A vertex that touches more parts than this may be counted twice.
  constexpr int most_seen = 16;
  Device& device = current_device();
  const CsrView csr = graph.csr();
  const std::int32_t* weights = graph.weights.data();
  const Part* part_of = tree.part_of.data();
  const Tree::Kind* kinds = tree.kinds.data();
  // A subtree's border is the vertices above it that it touches.
  const auto counted = filled_with_bytes<Index>(device, tree.parts(), 0);
  Index* borders = counted.data();
  for_each(device, csr.rows, [=] LACUNA_HD(Index v) {
    Part seen[most_seen];
    int count = 0;
    const Index end = kinds[part_of[v]] == Tree::separator ? csr.offsets[v + 1] : 0;
    for (Index entry = csr.offsets[v]; entry < end; ++entry) {
      const Part other = part_of[csr.columns[entry]];
      Part known = part_of[v];
      for (int k = 0; k < lesser(count, +most_seen); ++k)
        known = greater(known, common_ancestor(other, seen[k]));
      if (other > known) seen[count++ % most_seen] = other;
      for (Part part = other; part > known; part /= 2) atomic_add<Index>(borders + part, weights[v]);
    }
  });
  const Array<std::int32_t> weighed = weights_of_parts(graph, tree);
  const std::int32_t* sizes = weighed.data();
  for_each(device, tree.parts(), [=] LACUNA_HD(Index part) {
    if (kinds[part] == Tree::separator)
      fills[part].add_columns(sizes[part], static_cast<double>(borders[part] + dense_rows));
  });
}

}  // namespace lacuna::detail::ordering
