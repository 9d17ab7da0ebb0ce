// Smoothed aggregation for systems with several unknowns at a node, or with given near-null vectors (Vanek,
// Mandel and Brezina, 1996). Each aggregate gets one coarse unknown for each vector.
#include "ordering/groups.hpp"
#include "solve/multigrid/coarsening/aggregates.hpp"
#include "solve/multigrid/coarsening/coarsening.hpp"
#include "solve/system/row_loops.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

/// Two nodes are coupled by the sum of the squares of their block's scaled entries.
SparsePtr node_graph(Device& device, const Level& level, const SparseState& matrix, const Nodes& given) {
  const WideMatrix a(matrix);
  const AnyVector values = unset_doubles(a.nnz);
  double* squares = doubles_of(values);
  const double* scales = doubles_of(level.scales);
  for_each_entry(device, a, [=] LACUNA_HD(Index row, Index entry) {
    const double size = scales[row] * a.size(entry) * scales[a.columns[entry]];
    squares[entry] = size * size;
  });
  return sums_between(make_sparse(matrix.pattern, values.state()), given.of_row, given.count);
}

/// The same values for a graph of consecutive nodes whose pattern is known, which takes no sparse product.
SparsePtr recomputed_node_graph(const PatternPtr& pattern, const Level& level, const SparseState& matrix,
                                Index block_size) {
  const WideMatrix a(matrix);
  const CsrView graph = pattern->csr;
  const AnyVector values = unset_doubles(graph.nnz);
  double* squares = doubles_of(values);
  const double* scales = doubles_of(level.scales);
  for_each_entry(current_device(), graph, [=] LACUNA_HD(Index node, Index link) {
    double sum = 0;
    for (Index k = 0; k < block_size * block_size; ++k) {
      const Index row = node * block_size + k / block_size;
      const Index col = graph.columns[link] * block_size + k % block_size;
      const Index entry = a.find(row, col);
      const double size = entry < 0 ? 0 : scales[row] * a.size(entry) * scales[col];
      sum += size * size;
    }
    squares[link] = sum;
  });
  return make_sparse(pattern, values.state());
}

Array<std::uint8_t> settled_nodes(const Level& level, const Nodes& nodes) {
  const std::uint8_t* row_is_settled = level.is_settled.data();
  const std::int32_t* node_of = nodes.of_row.data();
  const auto settled = filled_with_bytes<std::uint8_t>(current_device(), nodes.count, 1);
  std::uint8_t* out = settled.data();
  for_each(current_device(), level.a->rows(), [=] LACUNA_HD(Index row) {
    if (row_is_settled[row] == 0) atomic_write(out + node_of[row], std::uint8_t{0});
  });
  return settled;
}

/// Each row of an aggregate has an entry for each near-null vector.
PatternPtr tentative_pattern(Device& device, const Aggregates& aggregates, const Nodes& nodes,
                             Index null_vectors) {
  const Index rows = nodes.of_row.size;
  const std::int32_t* node_of = nodes.of_row.data();
  const std::int32_t* of_node = aggregates.of_node.data();
  const Array<Index> sums = prefix_sums(
      device, rows, [=] LACUNA_HD(Index row) { return of_node[node_of[row]] < 0 ? 0 : null_vectors; });
  const PatternBuilder builder(device, rows, aggregates.count * null_vectors, total_of(sums));
  builder.copy_offsets(sums.data());
  const CsrView csr = builder.csr();
  std::int32_t* columns = builder.columns();
  for_each(device, rows, [=] LACUNA_HD(Index row) {
    for (Index k = 0; k < csr.length(row); ++k)
      columns[csr.offsets[row] + k] = static_cast<std::int32_t>(of_node[node_of[row]] * null_vectors + k);
  });
  return builder.finish();
}

/// Gram-Schmidt in each aggregate, twice over: null_vectors = Q * coarse_vectors. A lane keeps to its own
/// rows of Q. A vector that adds nothing in an aggregate, as a rotation about a line of nodes doesn't, gets a
/// zero column.
template <class W>
void orthonormalise(Device& device, CsrView tentative, CsrView members, const std::uint8_t* is_settled,
                    Index count, const W* null_vectors, W* q, W* coarse_vectors) {
  constexpr double least_share = 1e-9;
  for_each<warp_lanes>(device, members.rows / count, [=] LACUNA_HD(Index aggregate) {
    const auto over_rows = [&](auto term) {
      return sum_over_lanes<warp_lanes, W>(members.offsets[aggregate * count],
                                           members.offsets[aggregate * count + 1], [&](Index member, W sum) {
                                             const Index row = members.columns[member];
                                             return sum + term(row, q + tentative.offsets[row]);
                                           });
    };
    const auto norm_of_column = [&](Index k) {
      return std::sqrt(
          real_part(over_rows([&](Index /*row*/, W* own) { return conjugate(own[k]) * own[k]; })));
    };
    W* factor = coarse_vectors + aggregate * count * count;
    for (Index k = 0; k < count; ++k) {
      over_rows([&](Index row, W* own) {
        return own[k] = is_settled[row] != 0 ? W{} : null_vectors[row * count + k];
      });
      const double before = norm_of_column(k);
      for (Index step = 0; step < 2 * k; ++step) {
        const Index j = step % k;
        const W part = over_rows([&](Index /*row*/, W* own) { return conjugate(own[j]) * own[k]; });
        over_rows([&](Index /*row*/, W* own) { return own[k] = own[k] - part * own[j]; });
        if (is_first_lane<warp_lanes>()) factor[j * count + k] = factor[j * count + k] + part;
      }
      const double after = norm_of_column(k);
      const double inverse = after > least_share * before ? 1 / after : 0;
      over_rows([&](Index /*row*/, W* own) { return own[k] = inverse * own[k]; });
      if (is_first_lane<warp_lanes>()) factor[k * count + k] = convert<W>(inverse > 0 ? after : 0);
    }
  });
}

/// The interpolation before it is smoothed, with the near null space of the next level.
struct Tentative {
  SparsePtr matrix;
  DensePtr coarse_vectors;
  Aggregates aggregates = {};
  PatternPtr graph = {};
};

/// It has no columns if this process's nodes don't merge.
Tentative tentative_interpolation(const Level& level, const SparseState& hermitian,
                                  const NearNullSpace& space, double strength) {
  Device& device = current_device();
  const DensePtr& null_vectors = space.vectors;
  const Index count = null_vectors->cols;
  const SparsePtr graph = hermitian.rows > 0 ? node_graph(device, level, hermitian, space.nodes) : nullptr;
  const Aggregates aggregates = graph ? aggregate(*graph, settled_nodes(level, space.nodes).data(),
                                                  Coupling::all_entries, strength * strength)
                                      : Aggregates{};
  if (aggregates.count == 0 || aggregates.count * count >= hermitian.rows)
    return {sparse_zero(device, null_vectors->dtype, hermitian.rows, 0),
            dense_allocated(device, null_vectors->dtype, 0, count, Layout::row_major)};
  const PatternPtr pattern = tentative_pattern(device, aggregates, space.nodes, count);
  const SparsePtr tentative =
      make_sparse(pattern, unset_vector(null_vectors->dtype, pattern->csr.nnz).state());
  const DensePtr coarse_vectors =
      dense_filled(null_vectors->dtype, aggregates.count * count, count, Layout::row_major, 0);
  const auto members = transposed_pattern(pattern);
  const auto factor = [&]<class W>(W) {
    orthonormalise(device, pattern->csr, members->pattern->csr, level.is_settled.data(), count,
                   static_cast<const W*>(null_vectors->data), static_cast<W*>(tentative->values->data),
                   static_cast<W*>(coarse_vectors->data));
  };
  is_complex(null_vectors->dtype) ? factor(Complex<double>{}) : factor(double{});
  pattern->evict();
  return {tentative, coarse_vectors, aggregates, graph->pattern};
}

/// One damped Jacobi step: P = T - 4/3 * D^-1 * A * T.
SystemPtr smoothed_interpolation(const Level& level, const LinearSystem& tentative) {
  const AnyExpression steps =
      diagonal_matrix(vector_of((4.0 / 3) * hadamard(level.scales, level.scales), level.a->rows()));
  return level.a->times(tentative)->mapped(
      [&](const ColumnBlock& block) {
        return formed(block.is_own ? tentative.diagonal_block() - steps * block.entries
                                   : -1.0 * (steps * block.entries));
      },
      std::nullopt);
}

Coarsening coarsen_nodes(const Level& level, const SplitMatrix& split, const NearNullSpace& space,
                         double strength) {
  const Tentative own = tentative_interpolation(level, *split.hermitian, space, strength);
  const SystemPtr tentative = level.a->block_diagonal(own.matrix);
  // Smoothing would spread a hub's row over the whole coarse matrix, and is unstable in a flow.
  const bool smooths = !split.skew && !level.a->inner()->holds_anywhere(own.aggregates.has_hubs);
  return {own.matrix->cols,
          [=](const Level& now, const SplitMatrix& /*split*/, Side /*side*/) {
            return smooths ? smoothed_interpolation(now, *tentative) : SystemPtr(tentative);
          },
          [aggregates = own.aggregates, graph = own.graph, nodes = space.nodes](const Level& updated,
                                                                                const SplitMatrix& now) {
            if (!graph) return false;
            const SparsePtr links = nodes.are_consecutive
                                        ? recomputed_node_graph(graph, updated, *now.hermitian, nodes.size)
                                        : node_graph(current_device(), updated, *now.hermitian, nodes);
            return are_outdated(aggregates, *links, settled_nodes(updated, nodes).data(),
                                Coupling::all_entries);
          },
          {consecutive_nodes(own.coarse_vectors->rows, own.coarse_vectors->cols), own.coarse_vectors}};
}

}  // namespace

CoarseningMethod nodal_aggregation() {
  return {.coarsen = coarsen_nodes, .has_mixed_units = true, .reads_ghosts = false};
}

}  // namespace lacuna::detail
