#include "solve/direct/elimination_plan.hpp"

#include <btf.h>

#include <future>

#include "dynamic/vectors.hpp"
#include "solve/structure/constraints.hpp"
#include "solve/structure/nodes.hpp"
#include "solve/system/properties.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

using ordering::Graph;
using ordering::graph_of;
using ordering::Order;
using ordering::Vertices;

SparsePtr symmetrised(const SparsePtr& matrix) {
  return formed(abs(matrix) + adjoint(abs(matrix)), DType::f32);
}

/// A mesh has rows of like length, hubs apart, and separators that are at most surfaces.
bool is_like_a_mesh(const CsrView& csr, const Order& dissected) {
  const auto rows = static_cast<double>(csr.rows);
  // A cube of hexahedra, with three unknowns at a node, takes 25 times the square.
  return dissected.fill.operations <= 100 * rows * rows &&
         !has_row_beyond(current_device(), csr, 20 * ceil_div(csr.nnz, csr.rows));
}

/// For pivots on the diagonal. `both_ways` is the symmetrised matrix.
Order best_order(const SparsePtr& both_ways) {
  const PatternPtr& pattern = both_ways->pattern;
  const Nodes nodes = find_nodes(*local_system(both_ways), 0, "solve");
  Order dissected = ordering::dissection(pattern, nodes.of_row, nodes.count);
  if (is_like_a_mesh(pattern->csr, dissected)) return dissected;
  const Graph graph = graph_of(*pattern);
  // The estimate takes separators for dense, which a network's are far from.
  dissected.fill = fill_of(graph, dissected.steps);
  Order by_degree = minimum_degree(graph);
  // cuDSS takes only a dissection, and otherwise spends seconds on one of its own.
  const double worthwhile = current_device().is_cuda() ? 1e10 : 0;
  return by_degree.fill.operations + worthwhile < dissected.fill.operations ? std::move(by_degree)
                                                                            : std::move(dissected);
}

/// Minimum degree, where a dissection wouldn't pay.
std::optional<Order> cheap_order(const SparsePtr& matrix) {
  // On two cores, a dissection takes as long for each entry as 1e4 of MUMPS's operations, and saves up to 70%
  // of those.
  constexpr double operations_per_entry = 1.5e4;
  // Beyond this, it would mostly be wasted.
  constexpr Index most_entries = 8'000'000;
  const Index entries = matrix->values->rows;
  const bool is_tiny = matrix->rows < smallest_dissected;
  if (!is_tiny && (entries > most_entries || current_device().is_cuda())) return std::nullopt;
  Order order = minimum_degree(graph_of(*matrix->pattern));
  if (!is_tiny && order.fill.operations > operations_per_entry * static_cast<double>(entries))
    return std::nullopt;
  return order;
}

Order order_for(const SparsePtr& matrix, const SparsePtr& both_ways = nullptr) {
  std::optional<Order> cheap = cheap_order(matrix);
  return cheap ? std::move(*cheap) : best_order(both_ways ? both_ways : symmetrised(matrix));
}

std::optional<Order> order_for_saddle_point(const SparsePtr& matrix) {
  // Eliminating j fills the diagonal of i only if both a(i, j) and a(j, i) are there, so the pattern must be
  // nearly symmetric.
  if (is_far_from_symmetric(matrix->pattern->csr)) return std::nullopt;
  const SparsePtr both_ways = symmetrised(matrix);
  if (10 * both_ways->values->rows > 11 * matrix->values->rows) return std::nullopt;
  std::vector<double> magnitudes(matrix->rows);
  read_dense(*(unset_doubles(matrix->rows) = abs(diagonal(matrix))).state(), Layout::row_major,
             magnitudes.data());
  std::vector<std::uint8_t> lacks_pivot(magnitudes.size());
  std::ranges::transform(magnitudes, lacks_pivot.begin(), [](double value) { return value == 0; });
  const Graph graph = graph_of(*both_ways->pattern);
  // One core matches the rows while the device orders them.
  std::future matched =
      std::async(matrix->rows < smallest_dissected ? std::launch::deferred : std::launch::async,
                 [&] { return pivot_partners(graph, lacks_pivot); });
  Order order = order_for(matrix, both_ways);
  const std::optional<Vertices> partners = matched.get();
  if (!partners) return std::nullopt;
  delay_after_partners(order, *partners);
  // That adds up to 80% to a dissection's entries, but far more where minimum degree took the constraints
  // first.
  if (order.parts.empty()) order.fill = fill_of(graph, order.steps);
  return order;
}

/// For each column, a different row with a non-zero entry there. Nothing if there is no such matching.
std::optional<std::vector<Index>> full_matching(HostIndices& csr, Index size) {
  std::vector<Index> row_of(size);
  std::vector<Index> workspace(5 * size);
  double work = 0;
  // BTF takes the rows for its columns.
  const Index matched = btf_l_maxtrans(size, size, csr.major.data(), csr.minor.data(), 0, &work,
                                       row_of.data(), workspace.data());
  return matched == size ? std::optional(std::move(row_of)) : std::nullopt;
}

HostIndices non_zero_indices(const SparsePtr& matrix) { return csr_indices(*formed(prune(matrix))); }

/// LU exchanges rows, so its fill is estimated after a matching has put non-zero entries on the diagonal.
EliminationPlan plan_after_matching(const SparsePtr& matrix) {
  HostIndices csr = non_zero_indices(matrix);
  const Index size = matrix->rows;
  const auto row_of = full_matching(csr, size);
  if (!row_of) return {};
  std::vector<Index> col_of(size);
  for (Index col = 0; col < size; ++col) col_of[(*row_of)[col]] = col;
  for (Index& col : csr.minor) col = (*row_of)[col];
  for (Index row = 0; row < size; ++row)
    std::sort(csr.minor.begin() + csr.major[row], csr.minor.begin() + csr.major[row + 1]);
  const std::vector<float> ones(csr.minor.size(), 1);
  const Order order = order_for(sparse_from_csr(
      current_device(),
      {DType::f32, size, size, csr.major, csr.minor, {ones.data(), std::ssize(ones)}, IndexBase::zero}));
  EliminationPlan plan{
      std::nullopt, order.fill, {order.steps.begin(), order.steps.end()}, std::vector<Index>(size)};
  std::ranges::transform(order.steps, plan.pivot_cols.begin(), [&](Index row) { return col_of[row]; });
  return plan;
}

}  // namespace

EliminationPlan plan_elimination(const SparsePtr& matrix) {
  std::optional<Order> order =
      first_bad_pivot(*matrix) < 0 ? order_for(matrix) : order_for_saddle_point(matrix);
  if (!order) return plan_after_matching(matrix);
  const ordering::Fill fill = order->fill;
  return {std::move(order), fill};
}

bool is_structurally_singular(const SparsePtr& matrix) {
  if (first_bad_pivot(*matrix) < 0) return false;
  HostIndices csr = non_zero_indices(matrix);
  return !full_matching(csr, matrix->rows);
}

}  // namespace lacuna::detail
