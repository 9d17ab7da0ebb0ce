// Cells grow around random seeds, clusters of cells around random cells, and so on for a few levels. The
// nodes are then sorted by their clusters, the largest first, much as a space-filling curve would sort their
// coordinates. A breadth-first order would take a kernel for each of a plane mesh's thousands of fronts; this
// takes about 40.
#include "formats/locality.hpp"

#include <span>

#include "device/for_each.hpp"
#include "device/scramble.hpp"

namespace lacuna::detail {
namespace {

// Cells have about 16 nodes, and the largest clusters 65,000, which fit the second-level cache many times.
constexpr int nodes_per_seed = 16;
constexpr int cells_per_seed = 8;
constexpr int upper_levels = 4;
constexpr int rounds = 4;
constexpr int digit_bits = 8;

// Links beyond these don't make a cell better, and would make a hub slow.
constexpr int most_links = 32;

/// The round in which a node is reached, in the high bits, and the seed that reaches it. The lowest claim
/// wins, and a round reads only what earlier rounds wrote, so the result doesn't depend on the order of the
/// threads.
using Claim = unsigned long long;

LACUNA_INLINE Claim claim(int round, std::uint32_t seed) {
  return Claim{static_cast<unsigned>(round)} << 32 | seed;
}
LACUNA_INLINE int round_of(Claim claim) { return static_cast<int>(claim >> 32); }
LACUNA_INLINE std::uint32_t seed_of(Claim claim) { return static_cast<std::uint32_t>(claim); }

/// A node that nothing has reached by some round becomes a seed itself, so that small components get one.
LACUNA_INLINE Claim own_claim(Index node, int level, int per_seed) {
  const std::uint64_t draw = scramble(node * (upper_levels + 1) + level);
  const int round = draw % per_seed == 0 ? 0 : (draw >> 32) % per_seed == 0 ? rounds - 1 : rounds + 1;
  return claim(round, static_cast<std::uint32_t>(node));
}

struct NodeLinks {
  CsrView csr;
  unsigned block_size;

  LACUNA_INLINE Index nodes() const { return csr.rows / block_size; }
  LACUNA_INLINE int count(Index node) const {
    return static_cast<int>(lesser<Index>(ceil_div(csr.length(node * block_size), block_size), most_links));
  }
  LACUNA_INLINE const std::int32_t* columns(Index node) const {
    return csr.columns + csr.offsets[node * block_size];
  }
  LACUNA_INLINE unsigned neighbour(const std::int32_t* columns, int k) const {
    return block_size == 1 ? columns[k] : static_cast<unsigned>(columns[Index{k} * block_size]) / block_size;
  }
};

void grow_cells(Device& device, NodeLinks links, Claim* claims) {
  for_each(device, links.nodes(),
           [=] LACUNA_HD(Index node) { claims[node] = own_claim(node, 0, nodes_per_seed); });
  for (int round = 1; round <= rounds; ++round) {
    for_each(device, links.nodes(), [=] LACUNA_HD(Index node) {
      const Claim own = claims[node];
      if (round_of(own) < round) return;
      const std::int32_t* columns = links.columns(node);
      Claim nearest = own;
      for (int k = 0, count = links.count(node); k < count; ++k)
        nearest = lesser(nearest, atomic_peek(claims + links.neighbour(columns, k)));
      if (round_of(nearest) < round) atomic_write(claims + node, claim(round, seed_of(nearest)));
    });
  }
}

/// A node's cluster, and another that it touches, or the same again. These few links stand for the coarse
/// graph.
struct alignas(8) Border {
  std::uint32_t own;
  std::uint32_t other;
};

Array<Border> find_borders(Device& device, NodeLinks links, const Claim* claims) {
  return tabulate<Border>(device, links.nodes(), [=] LACUNA_HD(Index node) {
    Border border{seed_of(claims[node]), seed_of(claims[node])};
    const std::int32_t* columns = links.columns(node);
    const int count = links.count(node);
    // From a random link on, or an ordered mesh would show only the links in one direction.
    const int first = count > 0 ? static_cast<int>(static_cast<std::uint32_t>(scramble(node)) % count) : 0;
    for (int k = 0; k < count && border.other == border.own; ++k)
      border.other = seed_of(claims[links.neighbour(columns, first + k - (first + k < count ? 0 : count))]);
    return border;
  });
}

/// Joins the clusters into larger ones, and adds a digit to each node's key. Clusters are named by their
/// seeds.
void join_clusters(Device& device, int level, const Array<Border>& all, Claim* claims, std::uint64_t* keys) {
  Border* borders = all.data();
  for_each(device, all.size,
           [=] LACUNA_HD(Index node) { claims[node] = own_claim(node, level, cells_per_seed); });
  for (int round = 1; round <= rounds; ++round) {
    for_each(device, all.size, [=] LACUNA_HD(Index node) {
      const Border border = borders[node];
      if (border.own == border.other) return;
      const Claim own = atomic_peek(claims + border.own);
      const Claim other = atomic_peek(claims + border.other);
      const Claim offer = claim(round, seed_of(lesser(own, other)));
      if (round_of(lesser(own, other)) < round && offer < greater(own, other))
        atomic_lower(claims + (own < other ? border.other : border.own), offer);
    });
  }
  for_each(device, all.size, [=] LACUNA_HD(Index node) {
    const Border border = borders[node];
    const std::uint32_t own = seed_of(claims[border.own]);
    borders[node] = {own, border.other == border.own ? own : seed_of(claims[border.other])};
    // If two clusters of one parent draw the same digit, their nodes are interleaved, which only loses some
    // locality.
    std::uint64_t key = level == 1 ? 0 : keys[node];
    key |= scramble(border.own) >> (64 - digit_bits) << (level - 1) * digit_bits;
    keys[node] = level == upper_levels ? key | std::uint64_t{own} << upper_levels * digit_bits : key;
  });
}

}  // namespace

std::shared_ptr<const IndicesState> find_locality_order(Device& device, const CsrView& csr,
                                                        Index block_size) {
  const NodeLinks links{csr, static_cast<unsigned>(block_size)};
  const auto claims = device.array<Claim>(links.nodes());
  auto keys = device.array<std::uint64_t>(links.nodes());
  grow_cells(device, links, claims.data());
  const Array<Border> borders = find_borders(device, links, claims.data());
  for (int level = 1; level <= upper_levels; ++level)
    join_clusters(device, level, borders, claims.data(), keys.data());
  const Array<std::uint32_t> sorted = device.sort(keys, upper_levels * digit_bits + bits_for(links.nodes()));
  const std::uint32_t* nodes = sorted.data();
  const auto rows = tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    return nodes[static_cast<unsigned>(row) / links.block_size] * links.block_size +
           static_cast<unsigned>(row) % links.block_size;
  });
  return check_indices(device,
                       std::span<const std::int32_t>(rows.data(), static_cast<std::size_t>(rows.size)),
                       IndexBase::zero);
}

bool is_scattered(Device& device, const CsrView& csr, Index block_size) {
  constexpr Index samples = 256;
  constexpr Index near_diagonal = 2048;  // Columns this near are cached by neighbouring thread blocks.
  constexpr Index same_line = 64;
  if (csr.nnz == 0) return false;
  const auto count = filled_with_bytes<int>(device, 1, 0);
  int* scattered = count.data();
  for_each(device, samples, [=] LACUNA_HD(Index i) {
    const auto entry = static_cast<Index>(scramble(i) % csr.nnz);
    const Index row = csr.row_of(entry);
    const Index col = csr.columns[entry];
    if (greater(col - row, row - col) <= near_diagonal) return;
    for (Index other = row - block_size; other <= row + block_size; other += 2 * block_size) {
      if (other < 0 || other >= csr.rows) continue;
      const Index found = csr.lower_bound(other, col - same_line);
      if (found < csr.offsets[other + 1] && csr.columns[found] <= col + same_line) return;
    }
    atomic_add(scattered, 1);
  });
  return Index{2} * device.read(scattered) > samples;
}

}  // namespace lacuna::detail
