// Thick-restart Lanczos on the shifted inverse of a Hermitian problem.
#include "spectra/eigen/hermitian_problem.hpp"
#include "spectra/eigen/krylov_schur.hpp"

namespace lacuna::detail {
namespace {

bool converges_on(HermitianProblem& problem, const ShiftedInverse& shifted, double target,
                  std::function<bool(const RitzValues&)> should_abandon = {}) {
  const Index count = problem.monitor.count();
  const Multiply multiply = [&](const AnyVector& x, AnyVector y) {
    y = shifted.inverse * problem.times_mass(x);
  };
  // The inner product doesn't see the massless unknowns, so rounding would grow in them.
  KrylovSchur process(problem.basis(1), true, [&](const AnyVector& x, AnyVector y) {
    multiply(x, y);
    if (problem.massless) y = hadamard(problem.massless->kept, y);
  });
  if (problem.start) process.start_from(mixture_of(problem.start));
  const auto confirm = [&](const Positions& wanted) {
    Basis pure = problem.basis(count);
    process.purify(wanted, multiply, pure);
    return problem.confirm(pure.first(count));
  };
  problem.monitor.begin("Lanczos on the shifted inverse");
  return restart_until_converged(
      process,
      {score_for(Which::nearest, target), shifted.transform(), confirm, problem.takes_whole_space,
       problem.start != nullptr, std::move(should_abandon)},
      problem.monitor);
}

/// The least of the unit vectors' Rayleigh quotients, each times the sign. It bounds the extreme eigenvalue
/// from inside the spectrum.
double edge_of_diagonal(const HermitianProblem& problem, double sign) {
  const auto diagonal = [&](const SparsePtr& matrix) {
    return vector_of(real(detail::diagonal(matrix)), matrix->rows);
  };
  const AnyVector masses = diagonal(problem.mass_entries());
  return sign * reduced(ReduceOp::min, where(masses, sign * diagonal(problem.k.entries) / masses, HUGE_VAL));
}

}  // namespace

void shift_and_invert(HermitianProblem& problem, double shift) {
  converges_on(problem, inverse_beside(problem, {shift, Factoring::ldlt}), shift);
}

void invert_at_edge(HermitianProblem& problem, Which which, bool expects_definite) {
  constexpr int most_moves = 6;
  constexpr Index rounds_before_move = 3;
  const Index count = problem.monitor.count();
  ShiftSearch search{0, Factoring::cholesky, which == Which::smallest ? -1.0 : 1.0};
  if (expects_definite) {
    search.most_offset = 1e-4 * problem.least_ratio;
  } else {
    search.target = edge_of_diagonal(problem, -search.direction);
    search.offset = greater(problem.least_ratio, std::abs(search.target)) / 30;
  }
  for (int moves = 0;; ++moves) {
    const ShiftedInverse shifted = inverse_beside(problem, search);
    // A shift that is far from the values, compared with their gaps, separates them no better than none.
    const auto is_too_far = [&](const RitzValues& ritz) {
      if (moves == most_moves || problem.monitor.report().iterations != rounds_before_move) return false;
      const Eigen::VectorXd magnitudes = ritz.values.cwiseAbs();
      const Positions order = by_falling(magnitudes);
      if (count >= magnitudes.size() || ritz.residuals(order[0]) == 0 ||
          magnitudes(order[count]) < 0.8 * magnitudes(order[0]))
        return false;
      const double distance = 1 / magnitudes(order[0]);
      search = {shifted.shift - search.direction * distance, Factoring::cholesky, search.direction,
                distance / 100};
      return true;
    };
    if (converges_on(problem, shifted, shifted.shift.real(), is_too_far)) return;
  }
}

}  // namespace lacuna::detail
