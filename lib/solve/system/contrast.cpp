#include "solve/system/contrast.hpp"

#include "solve/system/probe_vector.hpp"
#include "solve/system/weak_links.hpp"

namespace lacuna::detail {
namespace {

// Slivers give a mesh of 440,000 points rows of up to 160 times the usual norm.
constexpr double most_over_usual = 1000;
constexpr double most_under_usual = 100;

/// 1 for each entry of at most `share` times a row's norm. Sums that cancel but for rounding don't count.
AnyExpression tiny_entries(const SparsePtr& matrix, double row_norm, double share) {
  const AnyExpression magnitudes = abs(AnyVector(matrix->values));
  return one_where_at_most(magnitudes, share * row_norm) - one_where_at_most(magnitudes, 1e-15 * row_norm);
}

/// The harmonic mean of the norms of the rows that have a weight.
double usual_norm_of(const InnerProduct& inner, const AnyVector& weights) {
  const double count = inner.reduced(ReduceOp::sum, sign(weights));
  return count / inner.reduced(ReduceOp::sum, weights);
}

/// Whether tiny entries lie side by side, as they do around a weakly linked region. An irregular mesh has
/// lone ones by chance.
bool has_weak_border(const LinearSystem& system, double row_norm) {
  // A lone link counts twice, and two that meet up to four times.
  constexpr double most_by_chance = 4;
  const InnerProduct& inner = *system.inner();
  const SparsePtr matrix = system.own_rows();
  const AnyVector counts = count_weak_links(*matrix, 1e-15 * row_norm, 1e-6 * row_norm, 1e-4 * row_norm);
  if (inner.reduced(ReduceOp::sum, counts) <= most_by_chance) return false;
  const AnyVector nearby = vector_of(spones(matrix) * system.with_ghosts(counts), matrix->rows);
  return inner.reduced(ReduceOp::max, hadamard(1.0 - one_where_at_most(counts, 0), nearby)) > most_by_chance;
}

/// An operator's rows are measured by two products. One may cancel by chance, so only large rows count.
bool has_outsize_rows(const OperatorPtr& product, const InnerProduct& inner) {
  AnyVector probe(product->dtype, product->rows);
  AnyVector norms(DType::f64, product->rows);
  for (const std::uint64_t seed : {0, 1}) {
    probe = probe_vector(product->rows, seed);
    norms += abs(product * probe);
  }
  const double mean_logarithm = inner.reduced(ReduceOp::sum, log(where(norms, norms, 1.0))) /
                                static_cast<double>(inner.total_size(product->rows));
  return inner.reduced(ReduceOp::max, norms) > most_over_usual * std::exp(mean_logarithm);
}

}  // namespace

bool has_high_contrast(const LinearSystem& system, const AnyVector& weights) {
  const InnerProduct& inner = *system.inner();
  const double usual_norm = usual_norm_of(inner, weights);
  return usual_norm * inner.reduced(ReduceOp::min, where(weights, weights, HUGE_VAL)) < 1 / most_over_usual ||
         usual_norm * inner.reduced(ReduceOp::max, weights) > most_under_usual ||
         has_weak_border(system, usual_norm);
}

bool rows_add_up_to_zero(const LinearSystem& system) {
  const SparsePtr rows = system.own_rows();
  return system.inner()->reduced(
             ReduceOp::max, abs(row_sums(rows)) - 16 * epsilon_of(system.dtype()) * row_sums(abs(rows))) <= 0;
}

bool may_hide_errors(const OperatorPtr& product, const InnerProduct& inner, Coverage coverage) {
  const bool has_cycle = coverage == Coverage::all_errors;
  if (!product->system) return has_outsize_rows(product, inner);
  const LinearSystem& system = *product->system;
  // What multigrid takes for a null space may be a weakly linked region.
  if (coverage == Coverage::all_but_null_space) return !rows_add_up_to_zero(system);
  const SparsePtr rows = system.own_rows();
  const auto doubles = [&](const AnyExpression& value) { return unset_doubles(rows->rows) = value; };
  AnyVector weights = doubles(row_sums(abs(rows)));
  weights = where(weights, 1.0 / weights, 0.0);
  const AnyVector diagonal_shares = doubles(hadamard(weights, abs(diagonal(system.diagonal_block()))));
  const double least_share = inner.reduced(ReduceOp::min, where(weights, diagonal_shares, 1.0));
  if (least_share >= dominant_share) return false;
  // A saddle point's multipliers hardly show in the residual: 1e-8 of it left 3% in a flow's pressures.
  if (least_share == 0) return true;
  if (has_cycle) {
    const AnyVector sum_shares = doubles(hadamard(weights, abs(row_sums(rows))));
    if (inner.reduced(ReduceOp::max, m_matrix_misfit(sum_shares, diagonal_shares)) <= negligible_share)
      return false;
  }
  // The backward error sees through an identity row, or a penalty on the diagonal, whatever its norm.
  constexpr double fixing_share = 0.9;
  weights = hadamard(weights, one_where_at_most(diagonal_shares, fixing_share));
  if (has_high_contrast(system, weights)) return true;
  // Only a cycle sees a region that hangs on a lone weak link. Links above this share leave a residual that
  // shows.
  constexpr double weak_share = 1e-4;
  return !has_cycle &&
         inner.holds_anywhere(
             reduced(ReduceOp::sum, tiny_entries(rows, usual_norm_of(inner, weights), weak_share)) > 0);
}

}  // namespace lacuna::detail
