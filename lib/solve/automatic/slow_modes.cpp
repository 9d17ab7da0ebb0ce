#include "solve/automatic/slow_modes.hpp"

#include "solve/system/probe_vector.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

// A row whose sum is off by this share of its norm changes a constant's energy by about the square of it,
// which is below multigrid's noise. Single-precision values pass.
constexpr double negligible_share = 5e-7;

AnyExpression one_where_at_most(const AnyExpression& value, double bound) {
  return {Op::where, {{Op::less_equal, {value, bound}}, 1.0, 0.0}};
}

/// A flow that converges on a point, which shows in negative column sums, acts as a potential well. The
/// smallest eigenvalue shrinks exponentially with the well's depth, and coarse levels get that wrong. The
/// bound allows a depth of about 2 across a grid, whose dimension is guessed from the rows' length.
bool has_no_wells(const LinearSystem& system) {
  const InnerProduct& inner = *system.inner();
  const auto rows = static_cast<double>(system.total_rows());
  const double neighbours = static_cast<double>(system.total_entries()) / rows - 1;
  const double dimensions = std::clamp(std::round(neighbours / 2), 1.0, 3.0);
  const AnyVector sums = system.adjoint_row_sums();
  return inner.reduced(
             ReduceOp::min,
             {Op::real, {sums / AnyExpression(Op::conj, {diagonal_of(system.diagonal_block())})}}) >=
         -8 / std::pow(rows, 2 / dimensions);
}

/// Whether tiny entries lie side by side, as they do around a weakly linked region. An irregular mesh has
/// lone ones by chance, and a regular one has sums that cancel but for rounding.
bool has_weak_border(const LinearSystem& system, double row_norm) {
  // A lone link counts twice, and two that meet up to four times.
  constexpr double most_by_chance = 4;
  const InnerProduct& inner = *system.inner();
  const SparsePtr matrix = system.own_rows();
  const AnyExpression magnitudes = abs_of(AnyVector(matrix->values));
  const AnyExpression is_tiny =
      one_where_at_most(magnitudes, 1e-6 * row_norm) - one_where_at_most(magnitudes, 1e-15 * row_norm);
  if (inner.combined(ReduceOp::sum, reduced(ReduceOp::sum, is_tiny)) <= most_by_chance) return false;
  const SparsePtr marks =
      make_sparse(matrix->pattern, (unset_vector(DType::f32, matrix->values->rows) = is_tiny).state());
  const AnyVector counts = vector_of(row_sums_of(marks), matrix->rows);
  const AnyVector nearby =
      vector_of(AnyExpression(Op::spones, {matrix}) * system.with_ghosts(counts), matrix->rows);
  return inner.reduced(ReduceOp::max, hadamard_of(1.0 - one_where_at_most(counts, 0), nearby)) >
         most_by_chance;
}

/// Whether one cycle removes most of a random error. It doesn't if slow modes are everywhere.
bool removes_rough_errors(LinearSystem& system, const OperatorPtr& cycle) {
  // It leaves 0.14 in elasticity, and 0.98 of a curl's.
  constexpr double most_left = 0.45;
  const Index rows = system.rows();
  const AnyVector error = unset_vector(system.dtype(), rows) = probe_vector(rows, 0);
  const AnyVector found = vector_of(cycle * vector_of(system.product() * error, rows), rows);
  return system.inner()->norm(error - found) <=
         most_left * std::sqrt(static_cast<double>(system.total_rows()));
}

}  // namespace

bool cycle_shows_slow_modes(const SystemFacts& facts, const OperatorPtr& cycle) {
  if (facts.scales) return false;
  LinearSystem& system = *facts.balanced;
  const InnerProduct& inner = *system.inner();
  const auto rows = static_cast<double>(system.total_rows());
  // It is 0 in the rows of a diagonally dominant M-matrix. The energy of such a matrix is a sum of squared
  // differences, so every slow mode is locally constant, whatever the contrast.
  const AnyExpression misfit = abs_of(facts.sum_shares - (2.0 * facts.diagonal_shares - 1.0));
  if (inner.reduced(ReduceOp::max, misfit) <= negligible_share)
    return facts.is_hermitian || has_no_wells(system);
  if (!facts.is_hermitian) return false;

  // Otherwise it must look like a mesh of one material: rows of like size, which away from the boundary add
  // up to 0, and no weak links.
  // Slivers give a mesh of 440,000 points rows of up to 160 times the usual norm; 91% are inner rows.
  constexpr double most_over_usual = 1000;
  constexpr double most_under_usual = 100;
  constexpr double least_inner_rows = 0.6;
  const double usual_norm = rows / inner.reduced(ReduceOp::sum, facts.weights);
  if (usual_norm * inner.reduced(ReduceOp::min, facts.weights) < 1 / most_over_usual ||
      usual_norm * inner.reduced(ReduceOp::max, facts.weights) > most_under_usual ||
      inner.reduced(ReduceOp::sum, one_where_at_most({Op::minimum, {misfit, facts.sum_shares}},
                                                     negligible_share)) < least_inner_rows * rows ||
      has_weak_border(system, usual_norm))
    return false;
  // The diagonal's mean share is 0.4 or more for diffusion on tetrahedra, and about 0.25 for solids and
  // curls.
  constexpr double diffusion_share = 0.35;
  return inner.reduced(ReduceOp::sum, facts.diagonal_shares) >= diffusion_share * rows ||
         removes_rough_errors(system, cycle);
}

}  // namespace lacuna::detail
