#pragma once

#include "storage/sparse.hpp"

namespace lacuna::detail {

/// How strongly a node depends on another, from 0 for a weak entry to `full` for the row's strongest.
struct Link {
  static constexpr int full = 127;
  std::uint8_t bits;

  LACUNA_INLINE int weight() const { return bits & full; }
  /// Whether it is strong for both nodes. Aggregates grow only along such links, so they stop where a
  /// coefficient jumps.
  LACUNA_INLINE bool is_mutual() const { return bits > full; }
};

/// Groups of strongly linked nodes, each of which becomes one node of the next level.
struct Aggregates {
  Array<Link> links;            // For each entry.
  Array<std::int32_t> of_node;  // -1 for a node that the next level leaves out.
  Index count;
  bool has_hubs;  // Nodes with so many neighbours that they are kept apart.
};

enum class Coupling : std::uint8_t { negative_entries, all_entries };

/// The graph is Hermitian, and in double precision. An entry is strong from this share of its row's
/// strongest.
Aggregates aggregate(const SparseState& graph, const std::uint8_t* is_settled, Coupling coupling,
                     double strength);

/// Whether new values on the same pattern have made the aggregates unfit: a strong link has become far
/// weaker, or a node that was left out now depends on its neighbours. The coarse levels would then miss a
/// slow mode. Waits.
bool are_outdated(const Aggregates& aggregates, const SparseState& graph, const std::uint8_t* is_settled,
                  Coupling coupling);

/// The weights of the links from one node to the first few aggregates that it meets.
class Tally {
 public:
  LACUNA_INLINE void add(std::int32_t id, int weight) {
    LACUNA_UNROLL
    for (int k = 0; k < capacity; ++k) {
      if (weights_[k] != 0 && ids_[k] != id) continue;
      ids_[k] = id;
      weights_[k] += weight;
      weight = 0;
#ifndef __CUDA_ARCH__
      used_ = greater(used_, k + 1);
      return;
#endif
    }
  }

  /// -1 if none is left.
  LACUNA_INLINE std::int32_t take_heaviest() {
    std::int32_t heaviest = -1;
    int most = 0;
    LACUNA_UNROLL
    for (int k = 0; k < used_; ++k) {
      if (weights_[k] > most) heaviest = ids_[k];
      most = greater(most, weights_[k]);
    }
    LACUNA_UNROLL
    for (int k = 0; k < used_; ++k) weights_[k] = ids_[k] == heaviest ? 0 : weights_[k];
    return heaviest;
  }

 private:
  static constexpr int capacity = 8;
  std::int32_t ids_[capacity] = {};
  int weights_[capacity] = {};
#ifdef __CUDA_ARCH__
  static constexpr int used_ = capacity;  // Loops of a fixed length keep the arrays in registers.
#else
  int used_ = 0;
#endif
};

}  // namespace lacuna::detail
