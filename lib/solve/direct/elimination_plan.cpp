#include "solve/direct/elimination_plan.hpp"

#include "dynamic/vectors.hpp"
#include "solve/direct/matching.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

using ordering::Graph;
using ordering::Order;
using ordering::Vertex;
using ordering::Vertices;

HostIndices non_zero_indices(const SparsePtr& matrix) { return csr_indices(*formed(prune(matrix))); }

PatternPtr symmetrised_pattern(const SparsePtr& matrix) {
  return formed(abs(matrix) + adjoint(abs(matrix)), DType::f32)->pattern;
}

/// A vertex for each node of `block` unknowns.
Graph graph_of_nodes(const Pattern& pattern, Index block) {
  const CsrView& csr = pattern.csr;
  Device& device = current_device();
  const auto on_host = [&]<class T>(std::vector<T> copy, const void* data) {
    device.transfer(copy.data(), data, std::ssize(copy) * Index{sizeof(T)});
    return copy;
  };
  Graph rows{{}, on_host(Vertices(csr.nnz), csr.columns), {}};
  if (csr.offsets.wide) {
    rows.starts = on_host(std::vector<Index>(csr.rows + 1), csr.offsets.data);
  } else {
    const Vertices narrow = on_host(Vertices(csr.rows + 1), csr.offsets.data);
    rows.starts.assign(narrow.begin(), narrow.end());
  }
  Vertices node_of(csr.rows);
  for (Vertex row = 0; row < csr.rows; ++row) node_of[row] = row / static_cast<Vertex>(block);
  Graph nodes = contracted(rows, node_of, static_cast<Vertex>(csr.rows / block));
  nodes.weights.clear();
  return nodes;
}

bool has_irregular_degrees(const Graph& graph) {
  Index most = 0;
  for (Vertex v = 0; v < graph.size(); ++v) {
    if (!is_hub(graph, v)) most = greater(most, std::ssize(graph.neighbours(v)));
  }
  return most * graph.size() > 10 * std::ssize(graph.adjacency);
}

EliminationPlan best_plan(const Graph& graph, const std::optional<Vertices>& partners) {
  // Minimum degree takes 0.1 us an edge, in which an H100 does 1e6 operations and one core 100.
  const double operations_per_edge = current_device().is_cuda() ? 1e6 : 100;
  const auto plan_with = [&](Order order) {
    if (partners) delay_after_partners(order, *partners);
    const ordering::Fill fill = fill_of(graph, order.steps);
    return EliminationPlan{std::move(order), fill};
  };
  if (graph.size() < smallest_dissected) return plan_with(minimum_degree(graph));
  EliminationPlan dissected = plan_with(dissection(graph));
  if (!has_irregular_degrees(graph) &&
      dissected.fill.operations < operations_per_edge * static_cast<double>(graph.adjacency.size()))
    return dissected;
  EliminationPlan by_degree = plan_with(minimum_degree(graph));
  // cuDSS takes only a dissection, and otherwise spends seconds on one of its own.
  const double worthwhile = current_device().is_cuda() ? 1e10 : 0;
  return by_degree.fill.operations + worthwhile < dissected.fill.operations ? std::move(by_degree)
                                                                            : std::move(dissected);
}

EliminationPlan plan_for_nodes(const Pattern& symmetrised) {
  const auto block = static_cast<Vertex>(unknowns_per_node(symmetrised.csr));
  EliminationPlan plan = best_plan(graph_of_nodes(symmetrised, block), std::nullopt);
  Order rows{Vertices(symmetrised.csr.rows), plan.order.value().parts};
  for (Vertex step = 0; step < symmetrised.csr.rows; ++step)
    rows.steps[step] = plan.order->steps[step / block] * block + step % block;
  for (Vertex& part : rows.parts) part *= block;
  return {std::move(rows), {plan.fill.entries * block * block, plan.fill.operations * block * block * block}};
}

std::optional<EliminationPlan> plan_for_saddle_point(const SparsePtr& matrix, const Pattern& symmetrised) {
  // Eliminating j fills the diagonal of i only if both a(i, j) and a(j, i) are there, so the pattern must be
  // nearly symmetric.
  if (10 * symmetrised.csr.nnz > 11 * matrix->pattern->csr.nnz) return std::nullopt;
  std::vector<double> magnitudes(matrix->rows);
  read_dense(*(unset_doubles(matrix->rows) = abs(diagonal(matrix))).state(), Layout::row_major,
             magnitudes.data());
  std::vector<std::uint8_t> lacks_pivot(magnitudes.size());
  std::ranges::transform(magnitudes, lacks_pivot.begin(), [](double value) { return value == 0; });
  const Graph graph = graph_of_nodes(symmetrised, 1);
  const auto partners = pivot_partners(graph, lacks_pivot);
  return partners ? std::optional(best_plan(graph, partners)) : std::nullopt;
}

/// LU exchanges rows, so its fill is estimated after a matching has put non-zero entries on the diagonal.
ordering::Fill fill_after_matching(const SparsePtr& matrix) {
  HostIndices csr = non_zero_indices(matrix);
  const auto row_of = full_matching(csr, matrix->rows);
  if (!row_of) return {};
  for (Index& col : csr.minor) col = (*row_of)[col];
  const std::vector<float> ones(csr.minor.size(), 1);
  const SparsePtr matched = sparse_from_csr(current_device(), {DType::f32,
                                                               matrix->rows,
                                                               matrix->cols,
                                                               csr.major,
                                                               csr.minor,
                                                               {ones.data(), std::ssize(ones)},
                                                               IndexBase::zero});
  return plan_for_nodes(*symmetrised_pattern(matched)).fill;
}

}  // namespace

EliminationPlan plan_elimination(const SparsePtr& matrix) {
  const PatternPtr symmetrised = symmetrised_pattern(matrix);
  if (first_bad_pivot(*matrix) < 0) return plan_for_nodes(*symmetrised);
  auto plan = plan_for_saddle_point(matrix, *symmetrised);
  return plan ? std::move(*plan) : EliminationPlan{std::nullopt, fill_after_matching(matrix)};
}

bool is_structurally_singular(const SparsePtr& matrix) {
  return first_bad_pivot(*matrix) >= 0 && !full_matching(non_zero_indices(matrix), matrix->rows);
}

}  // namespace lacuna::detail
