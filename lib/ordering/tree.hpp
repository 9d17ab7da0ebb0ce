#pragma once

#include "device/for_each.hpp"
#include "dynamic/vectors.hpp"
#include "ordering/ordering.hpp"

// A nested dissection while it is being made, on the device. Its parts are numbered as in a heap: 1 is the
// top separator, and 2k and 2k + 1 lie under k. An edge may join two parts only if one lies under the other.
namespace lacuna::detail::ordering {

using Part = std::uint32_t;

LACUNA_INLINE int depth_of(Part part) {
#ifdef __CUDA_ARCH__
  return 31 - __clz(static_cast<int>(part));
#else
  return 31 - __builtin_clz(part);
#endif
}

LACUNA_INLINE int count_bits(std::uint64_t word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

/// A part counts as within itself.
LACUNA_INLINE bool is_within(Part part, Part above) {
  return part >= above && part >> (depth_of(part) - depth_of(above)) == above;
}

LACUNA_INLINE Part common_ancestor(Part a, Part b) {
  const Part higher = lesser(a, b);
  const Part level = greater(a, b) >> (depth_of(greater(a, b)) - depth_of(higher));
  return level == higher ? higher : higher >> (depth_of(level ^ higher) + 1);
}

/// It stands in for random numbers, so that the order is the same every time.
LACUNA_INLINE std::uint32_t scrambled(std::uint32_t a, std::uint32_t b) {
  std::uint32_t bits = a * 0x9e3779b1U + b * 0x85ebca6bU + 1;
  bits = (bits ^ bits >> 15) * 0x2c1b3c6dU;
  bits = (bits ^ bits >> 12) * 0x297a2d39U;
  return bits ^ bits >> 15;
}

/// Its matrix is symmetric, in single precision, and may have loops.
struct WeightedGraph {
  SparsePtr edges;
  Array<std::int32_t> weights;  // How many unknowns each vertex stands for.

  Index size() const { return weights.size; }
  CsrView csr() const { return edges->pattern->csr; }
};

struct Tree {
  enum Kind : std::uint8_t { leaf, separator, unsplittable };

  Array<Part> part_of;
  Array<Kind> kinds;  // Of each part that there is room for.
  int deepest = 0;    // No part in use lies lower.

  Index parts() const { return Index{2} << deepest; }
};

/// The next coarser graph, whose vertices are mostly pairs, and the one that each vertex went into.
std::pair<WeightedGraph, Array<std::int32_t>> coarsened(const WeightedGraph& graph);

/// Cuts each leaf of over `most` vertices in two, at the best of several searches. Returns whether any was.
bool split_leaves(const WeightedGraph& graph, Tree& tree, Index most, int searches);

/// Runs take turns in their direction.
struct Refinement {
  int runs;
  int rounds;
  bool moves_sets = false;  // And not only single vertices.
  int allowance =
      0;          // The loss that a move may make as an early run starts, in 256ths of the mover's weight.
  int drift = 0;  // How far moves that gain nothing may unbalance the halves, in 256ths of both. The last run
                  // undoes it.
  int depth = -1;  // If it is given, the other separators only lose the vertices that they don't need.
};

void refine_separators(const WeightedGraph& graph, Tree& tree, const Refinement& rules);

/// `parts` lists the vertices of each part, with their entries in `steps`. This sorts those of each leaf by
/// minimum degree, and gives a Fill for each part, which is 0 for a separator.
Array<Fill> order_leaves(const WeightedGraph& graph, const Tree& tree, CsrView parts, std::int32_t* steps);

/// Adds each separator's, as if it were dense.
void add_fill_of_separators(const WeightedGraph& graph, const Tree& tree, Index dense_rows, Fill* fills);

/// Of each part alone.
Array<std::int32_t> weights_of_parts(const WeightedGraph& graph, const Tree& tree);

}  // namespace lacuna::detail::ordering
