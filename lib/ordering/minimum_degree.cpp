#include <Eigen/OrderingMethods>
#include <Eigen/SparseCore>
#include <algorithm>
#include <bit>
#include <limits>

#include "ordering/ordering.hpp"

namespace lacuna::detail::ordering {

Order minimum_degree(const Graph& graph) {
  // Eigen's hash overflows with 32-bit indices, and it takes a row without a diagonal entry for a dense one.
  Eigen::SparseMatrix<float, Eigen::ColMajor, Index> lower(graph.size(), graph.size());
  lower.reserve(std::ssize(graph.adjacency) / 2 + graph.size());
  Vertices below;
  for (Vertex v = 0; v < graph.size(); ++v) {
    below.assign(1, v);
    std::ranges::copy_if(graph.neighbours(v), std::back_inserter(below), [&](Vertex w) { return w > v; });
    std::ranges::sort(below);
    lower.startVec(v);
    for (const Vertex w : below) lower.insertBack(w, v) = 1;
  }
  lower.finalize();
  Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, Index> order;
  Eigen::AMDOrdering<Index>()(lower.selfadjointView<Eigen::Lower>(), order);
  return {Vertices(order.indices().begin(), order.indices().end()), {}};
}

/// Each member's neighbours are a row of bits.
void order_by_degree(const Graph& graph, std::span<Vertex> members) {
  constexpr int eliminated = std::numeric_limits<int>::max();
  Vertices inside(members.begin(), members.end());
  std::ranges::sort(inside);
  Vertices outside;
  for (const Vertex v : inside) {
    std::ranges::copy_if(graph.neighbours(v), std::back_inserter(outside),
                         [&](Vertex w) { return !std::ranges::binary_search(inside, w); });
  }
  std::ranges::sort(outside);
  outside.erase(std::unique(outside.begin(), outside.end()), outside.end());
  const std::size_t count = inside.size();
  const std::size_t words = (count + outside.size() + 63) / 64;
  std::vector<std::uint64_t> bits(count * words);
  std::vector<int> degrees(count);
  const auto set = [&](std::size_t row, std::size_t bit) {
    bits[row * words + bit / 64] |= 1ULL << bit % 64;
  };
  for (std::size_t k = 0; k < count; ++k) {
    set(k, k);
    for (const Vertex w : graph.neighbours(inside[k])) {
      const auto found = std::ranges::lower_bound(inside, w);
      set(k, found != inside.end() && *found == w
                 ? found - inside.begin()
                 : count + (std::ranges::lower_bound(outside, w) - outside.begin()));
    }
    degrees[k] = static_cast<int>(graph.neighbours(inside[k]).size()) + 1;
  }
  for (Vertex& step : members) {
    const std::size_t pivot = std::ranges::min_element(degrees) - degrees.begin();
    step = inside[pivot];
    degrees[pivot] = eliminated;
    const std::uint64_t* clique = &bits[pivot * words];
    for (std::size_t word = 0; word * 64 < count; ++word) {
      for (std::uint64_t rest = clique[word]; rest != 0; rest &= rest - 1) {
        const std::size_t k = word * 64 + std::countr_zero(rest);
        if (k >= count || k == pivot) continue;
        for (std::size_t w = 0; w < words; ++w) {
          const std::uint64_t added = clique[w] & ~bits[k * words + w];
          if (added != 0) degrees[k] += std::popcount(added), bits[k * words + w] |= added;
        }
        bits[k * words + pivot / 64] &= ~(1ULL << pivot % 64);
        --degrees[k];
      }
    }
  }
}

}  // namespace lacuna::detail::ordering
