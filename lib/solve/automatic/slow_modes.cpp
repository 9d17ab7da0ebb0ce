#include "solve/automatic/slow_modes.hpp"

#include "solve/krylov/few_steps.hpp"
#include "solve/multigrid/null_vector.hpp"
#include "solve/system/contrast.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

/// A flow that converges on a point, which shows in negative column sums, acts as a potential well. The
/// smallest eigenvalue shrinks exponentially with the well's depth, and coarse levels get that wrong. The
/// bound allows a depth of about 2 across a grid, whose dimension is guessed from the rows' length.
bool has_no_wells(const LinearSystem& system) {
  const InnerProduct& inner = *system.inner();
  const auto rows = static_cast<double>(system.total_rows());
  const double neighbours = static_cast<double>(system.total_entries()) / rows - 1;
  const double dimensions = std::clamp(std::round(neighbours / 2), 1.0, 3.0);
  const AnyVector sums = system.adjoint_row_sums();
  return inner.reduced(ReduceOp::min, real(sums / conj(diagonal(system.diagonal_block())))) >=
         -8 / std::pow(rows, 2 / dimensions);
}

/// Whether CG with the cycle brings a random error down to this share. It doesn't if slow modes are
/// everywhere.
bool reduces_random_error(LinearSystem& system, const OperatorPtr& cycle, int most_steps, double share) {
  const Index rows = system.rows();
  const AnyVector error = unset_vector(system.dtype(), rows) = probe_vector(rows, 0);
  const double goal = share * system.inner()->norm(error);
  FewCgSteps steps(system, cycle, system.product() * error);
  for (int step = 0; step < most_steps; ++step) {
    steps.take(1);
    if (system.inner()->norm(error - steps.x) <= goal) return true;
  }
  return false;
}

}  // namespace

bool is_cycle_useless(const SystemFacts& facts, const OperatorPtr& cycle) {
  LinearSystem& system = *facts.balanced;
  // Coarse levels do hold what is slow if a constant is nearly null in some units. Otherwise, eight steps
  // leave 0.38 in maxwell.
  return system.inner()->reduced(ReduceOp::sum, where(facts.diagonal_shares < 0.45, facts.sum_shares, 0)) >
             0.1 * static_cast<double>(system.total_rows()) &&
         !reduces_random_error(system, cycle, 8, 0.25) && !natural_units(system);
}

bool cycle_shows_slow_modes(const SystemFacts& facts, const OperatorPtr& cycle) {
  if (facts.scales) return false;
  LinearSystem& system = *facts.balanced;
  const InnerProduct& inner = *system.inner();
  const auto rows = static_cast<double>(system.total_rows());
  const AnyExpression misfit = m_matrix_misfit(facts.sum_shares, facts.diagonal_shares);
  if (inner.reduced(ReduceOp::max, misfit) <= negligible_share)
    return facts.is_hermitian || has_no_wells(system);
  if (!facts.is_hermitian) return false;

  // Otherwise it must look like a mesh of one material: rows of like size, which away from the boundary add
  // up to 0, and no weak links.
  constexpr double least_inner_rows = 0.6;  // A mesh of 440,000 points has 91%.
  if (inner.reduced(ReduceOp::sum, one_where_at_most(minimum(misfit, facts.sum_shares), negligible_share)) <
          least_inner_rows * rows ||
      has_high_contrast(system, facts.weights))
    return false;
  // The diagonal's mean share is 0.4 or more for diffusion on tetrahedra, and about 0.25 for solids and
  // curls. One cycle leaves 0.14 of a random error in elasticity, and 0.57 in rubber.
  constexpr double diffusion_share = 0.35;
  return inner.reduced(ReduceOp::sum, facts.diagonal_shares) >= diffusion_share * rows ||
         reduces_random_error(system, cycle, 1, 0.45) || reduces_random_error(system, cycle, 8, 0.12);
}

}  // namespace lacuna::detail
