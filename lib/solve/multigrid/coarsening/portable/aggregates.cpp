// Aggregates grow around roots that are at least three links apart (Bell, Dalton and Olson, 2012). Each step
// reads only the step before, so the result doesn't depend on the order of the threads.
#include "solve/multigrid/coarsening/aggregates.hpp"

#include "run/context_state.hpp"
#include "solve/system/row_loops.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

// A node's key: undecided ones have their priority, which lies between these.
constexpr std::uint32_t no_root = 0;
constexpr std::uint32_t is_root = ~0U;

/// A bijective hash, so no two nodes have the same priority.
LACUNA_INLINE std::uint32_t priority_of(Index node) {
  constexpr std::uint32_t low_bits = 0x7fffffff;
  std::uint32_t bits = static_cast<std::uint32_t>(node) * 0x9e3779b1U & low_bits;
  bits = (bits ^ bits >> 15) * 0x85ebca6bU & low_bits;
  bits = (bits ^ bits >> 13) * 0xc2b2ae35U & low_bits;
  return (bits ^ bits >> 16) + 1;
}

struct NodeGraph : WideMatrix {
  Coupling coupling;
  Index hub_length;  // 0 if no row is as long as a hub's.

  LACUNA_INLINE bool is_hub(Index node) const { return hub_length > 0 && length(node) > hub_length; }
  LACUNA_INLINE double pull(Index row, Index entry) const {
    if (columns[entry] == row || is_hub(columns[entry])) return 0;
    return coupling == Coupling::all_entries ? size(entry) : -real(entry);
  }
};

/// A node's strongest pull is 0 if it is left out, and -1 for a hub. Where entries of the other sign push, as
/// in elements of high order, they cancel part of each pull, so a link needs more to be strong. That takes dg
/// from 66 iterations to 30.
template <int Lanes>
void find_links(Device& device, NodeGraph graph, const std::uint8_t* is_settled, double strength,
                double* strongest, Link* links, std::uint32_t* keys) {
  const Array<double> thresholds = device.array<double>(graph.rows);
  double* least = thresholds.data();
  for_each<Lanes>(device, graph.rows, [=] LACUNA_HD(Index row) {
    const double most =
        is_settled[row] != 0 ? 0
        : graph.is_hub(row)
            ? -1
            : largest_in_row<Lanes, double>(graph, row, [&](Index entry) { return graph.pull(row, entry); });
    const double push =
        most > 0 && graph.coupling == Coupling::negative_entries
            ? largest_in_row<Lanes, double>(graph, row, [&](Index entry) { return -graph.pull(row, entry); })
            : 0;
    if (!is_first_lane<Lanes>()) return;
    strongest[row] = most;
    least[row] = lesser(strength * (most + lesser(push, most)), most);
  });
  for_each<Lanes>(device, graph.rows, [=] LACUNA_HD(Index row) {
    const double own = strongest[row];
    const int most = graph.is_hub(row) ? 0 : largest_in_row<Lanes, int>(graph, row, [&](Index entry) {
      const double pull = graph.pull(row, entry);
      int bits = 0;
      if (own > 0 && pull > 0 && pull >= least[row]) {
        const double other = strongest[graph.columns[entry]];
        bits = greater(1, static_cast<int>(Link::full * (pull / own)));
        if (other > 0 && pull >= least[graph.columns[entry]]) bits += Link::full + 1;
      }
      links[entry].bits = static_cast<std::uint8_t>(bits);
      return bits;
    });
    if (is_first_lane<Lanes>()) keys[row] = most > Link::full ? priority_of(row) : no_root;
  });
}

/// A node becomes a root once it has the highest key within two links, and gives up once a root is that near.
template <int Lanes>
void choose_roots(Device& device, CsrView csr, const Link* links, std::uint32_t* keys) {
  // Meshes take 8 to 12 rounds, and an extra round costs less than asking the device whether it has finished.
  constexpr int rounds_per_look = 4;
  constexpr int first_look = 8;
  const auto highest_nearby =
      tabulate<std::uint32_t>(device, csr.rows, [=] LACUNA_HD(Index row) { return keys[row]; });
  std::uint32_t* nearby = highest_nearby.data();
  for (int round = 1;; ++round) {
    for_each<Lanes>(device, csr.rows, [=] LACUNA_HD(Index row) {
      if (nearby[row] == is_root || nearby[row] == no_root) return;
      const auto highest = largest_in_row<Lanes, std::uint32_t>(
          csr, row, [&](Index entry) { return kept_if(links[entry].is_mutual(), keys[csr.columns[entry]]); });
      if (is_first_lane<Lanes>()) nearby[row] = greater(highest, keys[row]);
    });
    for_each<Lanes>(device, csr.rows, [=] LACUNA_HD(Index row) {
      const std::uint32_t own = keys[row];
      if (own == is_root || own == no_root) return;
      const auto highest =
          greater(nearby[row], largest_in_row<Lanes, std::uint32_t>(csr, row, [&](Index entry) {
                    return kept_if(links[entry].is_mutual(), nearby[csr.columns[entry]]);
                  }));
      if (is_first_lane<Lanes>()) keys[row] = highest == own ? is_root : highest == is_root ? no_root : own;
    });
    if (round >= first_look && round % rounds_per_look == 0 &&
        find_first(device, csr.rows,
                   [=] LACUNA_HD(Index row) { return keys[row] != is_root && keys[row] != no_root; }) < 0)
      return;
  }
}

/// For each node its root, or -1. A node without one takes the root to which its links weigh most.
Array<std::int32_t> join_neighbours(Device& device, CsrView csr, const Link* links, const double* strongest,
                                    const std::int32_t* before, bool needs_mutual) {
  return tabulate<std::int32_t>(device, csr.rows, [=] LACUNA_HD(Index row) {
    if (before[row] >= 0 || strongest[row] <= 0) return before[row];
    Tally tally;
    const Index end = csr.offsets[row + 1];
    for (Index entry = csr.offsets[row]; entry < end; ++entry) {
      const Link link = links[entry];
      if (needs_mutual ? !link.is_mutual() : link.weight() == 0) continue;
      if (const std::int32_t root = before[csr.columns[entry]]; root >= 0) tally.add(root, link.weight());
    }
    return tally.take_heaviest();
  });
}

Array<std::int32_t> grow_aggregates(Device& device, CsrView csr, const Link* links, const double* strongest,
                                    const std::uint32_t* keys) {
  Array<std::int32_t> roots = tabulate<std::int32_t>(
      device, csr.rows, [=] LACUNA_HD(Index row) { return keys[row] == is_root ? row : -1; });
  for (const bool needs_mutual : {true, true, false, false})
    roots = join_neighbours(device, csr, links, strongest, roots.data(), needs_mutual);
  return roots;
}

/// Replaces roots by numbers, in the nodes' order. A node that found no root is an aggregate by itself.
Index number_aggregates(Device& device, Index nodes, const double* strongest, std::int32_t* roots) {
  const Array<Index> sums = prefix_sums(device, nodes, [=] LACUNA_HD(Index node) {
    return roots[node] == node || (roots[node] < 0 && strongest[node] != 0) ? 1 : 0;
  });
  const Index* numbers = sums.data();
  for_each(device, nodes, [=] LACUNA_HD(Index node) {
    const Index root = roots[node] < 0 && strongest[node] != 0 ? node : roots[node];
    roots[node] = root < 0 ? -1 : static_cast<std::int32_t>(numbers[root]);
  });
  return total_of(sums);
}

template <int Lanes>
void flag_outdated_rows(Device& device, NodeGraph graph, const std::uint8_t* is_settled, const Link* links,
                        const std::int32_t* of_node, unsigned* flag) {
  // Up to this, old aggregates cost iterations, but a cycle still shows the error to within as much.
  constexpr double most_weakening = 30;
  // Of the diagonal. A settled row has at most 0.2, and a graph of nodes holds squares.
  const double most_left_out = graph.coupling == Coupling::all_entries ? 0.05 : 0.5;
  for_each<Lanes>(device, graph.rows, [=] LACUNA_HD(Index row) {
    if (is_settled[row] != 0 || graph.is_hub(row)) return;
    if (of_node[row] < 0) {
      const auto excess = sum_over_lanes<Lanes, double>(
          graph.offsets[row], graph.offsets[row + 1], [&](Index entry, double sum) {
            return sum + (graph.columns[entry] == row ? -most_left_out * graph.size(entry)
                                                      : greater(graph.pull(row, entry), 0.0));
          });
      if (is_first_lane<Lanes>() && excess > 0) atomic_write(flag, 1U);
      return;
    }
    const double strongest =
        largest_in_row<Lanes, double>(graph, row, [&](Index entry) { return graph.pull(row, entry); });
    const double factor =
        graph.coupling == Coupling::all_entries ? most_weakening * most_weakening : most_weakening;
    const int has_weakened = largest_in_row<Lanes, int>(graph, row, [&](Index entry) {
      const int weight = links[entry].weight();
      return weight > 0 && factor * Link::full * graph.pull(row, entry) <= weight * strongest ? 1 : 0;
    });
    if (is_first_lane<Lanes>() && has_weakened != 0) atomic_write(flag, 1U);
  });
}

/// No node of a mesh has this many neighbours, on any level.
Index hub_length_for(const CsrView& csr) { return greater<Index>(256, 16 * ceil_div(csr.nnz, csr.rows)); }

}  // namespace

bool are_outdated(const Aggregates& aggregates, const SparseState& graph, const std::uint8_t* is_settled,
                  Coupling coupling) {
  Device& device = current_device();
  const CsrView csr = graph.pattern->csr;
  const auto flag = filled_with_bytes<unsigned>(device, 1, 0);
  by_row_length(csr, flag_outdated_rows<1>, flag_outdated_rows<4>, flag_outdated_rows<16>)(
      device, {WideMatrix(graph), coupling, aggregates.has_hubs ? hub_length_for(csr) : 0}, is_settled,
      aggregates.links.data(), aggregates.of_node.data(), flag.data());
  return device.read(flag.data()) != 0;
}

Aggregates aggregate(const SparseState& graph, const std::uint8_t* is_settled, Coupling coupling,
                     double strength) {
  Device& device = current_device();
  const CsrView csr = graph.pattern->csr;
  const Index hub_length = hub_length_for(csr);
  const bool has_hubs = csr.rows > hub_length && has_row_beyond(device, csr, hub_length);
  const auto strongest = device.array<double>(csr.rows);
  const auto keys = device.array<std::uint32_t>(csr.rows);
  // A hub has no links, and no loop walks along its row, which would take milliseconds.
  const auto links = has_hubs ? filled_with_bytes<Link>(device, csr.nnz, 0) : device.array<Link>(csr.nnz);
  by_row_length(csr, find_links<1>, find_links<4>, find_links<16>)(
      device, {WideMatrix(graph), coupling, has_hubs ? hub_length : 0}, is_settled, strength,
      strongest.data(), links.data(), keys.data());
  by_row_length(csr, choose_roots<1>, choose_roots<4>, choose_roots<16>)(device, csr, links.data(),
                                                                         keys.data());
  const Array<std::int32_t> of_node =
      grow_aggregates(device, csr, links.data(), strongest.data(), keys.data());
  return {links, of_node, number_aggregates(device, csr.rows, strongest.data(), of_node.data()), has_hubs};
}

}  // namespace lacuna::detail
