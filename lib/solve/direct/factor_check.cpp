#include "solve/direct/factor_check.hpp"

#include "solve/system/probe_vector.hpp"
#include "solve/system/sensitivity.hpp"

namespace lacuna::detail {
namespace {

class FactorTrial {
 public:
  FactorTrial(Factors& factors, const SparsePtr& scaled) : factors_(factors), a_(scaled) {}

  AnyVector stored(const AnyExpression& value) const { return unset_vector(a_->dtype(), a_->rows) = value; }
  double norm_of_terms(const AnyVector& x) const { return norm_of(abs(a_) * abs(x)); }

  AnyVector solved(const AnyExpression& b, bool is_adjoint = false) const {
    const AnyVector x = unset_vector(a_->dtype(), a_->rows);
    factors_.solve(*stored(b).state(), *x.state(), is_adjoint);
    return x;
  }

  /// Hager's estimate in the 1-norm, from a solution for a right-hand side whose elements are about 1.
  double condition_estimate(AnyVector x) const {
    const auto one_norm = [](const AnyVector& vector) { return reduced(ReduceOp::abs_sum, vector); };
    double inverse_norm = one_norm(x) / static_cast<double>(a_->rows);
    for (int round = 0; round < 2; ++round) {
      const AnyVector gradient = solved(where(abs(x) <= 0.0, 1.0, x / abs(x)), true);
      const double steepest = reduced(ReduceOp::abs_max, gradient);
      if (!std::isfinite(steepest)) return HUGE_VAL;
      // It selects the largest element, with a margin since the two statements may round differently.
      const AnyVector unit_vector = stored(where(abs(gradient) <= (1 - 1e-15) * steepest, 0.0, 1.0));
      x = solved(unit_vector);
      const double found = one_norm(x) / one_norm(unit_vector);
      if (!std::isfinite(found)) return HUGE_VAL;
      inverse_norm = greater(inverse_norm, found);
    }
    return inverse_norm * reduced(ReduceOp::max, row_sums(adjoint(abs(a_))));
  }

  /// It holds however poor the factors are. Iterative refinement on A * x = 0 leaves nearly a null vector, if
  /// there is one.
  double condition_lower_bound(AnyVector x) const {
    double least = 0;
    for (int round = 0; round < 3; ++round) {
      x -= solved(a_ * x);
      const double length = norm_of(x);
      if (!std::isnormal(length)) break;
      x = x / length;
      least = greater(least, norm_of_terms(x) / norm_of(a_ * x));
    }
    return least;
  }

 private:
  Factors& factors_;
  const SparsePtr& a_;
};

}  // namespace

FactorCheck check_factors(Factors& factors, const SparsePtr& scaled, double precision, bool known_stable) {
  using Finding = FactorCheck::Finding;
  // A residual this small shows that the matrix isn't singular. A random right-hand side has a component of
  // about 1 outside a singular matrix's range, and less than this only one time in ten thousand.
  constexpr double small_residual = 1e-4;
  constexpr int most_refinements = 3;
  const FactorTrial trial(factors, scaled);
  const AnyVector b = trial.stored(probe_vector(scaled->rows, 0));
  AnyVector x = trial.solved(b);
  AnyVector r = trial.stored(b - scaled * x);
  double residual = norm_of(r);
  const double first_residual = residual;
  double last_step = 0;
  for (int round = 0; round < most_refinements && std::isfinite(residual) && residual > small_residual;
       ++round) {
    const AnyVector step = trial.solved(r);
    last_step = norm_of(step);
    x += step;
    residual = norm_of(r = b - scaled * x);
  }
  if (!std::isfinite(residual)) return {known_stable ? Finding::singular : Finding::unstable};
  // The scaled matrix has a norm of at most about 1, and norm(x) is about the Frobenius norm of its inverse.
  const double inverse_norm = norm_of(x);
  // The first residual is also about the error in the determinant's logarithm.
  const bool is_accurate = !factors.has_perturbed_pivots &&
                           first_residual <= greater(1e-9 * std::sqrt(static_cast<double>(scaled->rows)),
                                                     100 * epsilon_of(DType::f64) * inverse_norm);
  const bool is_nonsingular = residual <= small_residual;
  if (is_nonsingular && (precision == epsilon_of(DType::f64) ||
                         inverse_norm * std::sqrt(static_cast<double>(scaled->rows)) * precision < 1e-3))
    return {Finding::sound, inverse_norm * norm_of(scaled * b) / norm_of(b), is_accurate};
  const bool is_stable =
      is_nonsingular || known_stable ||
      (!factors.has_perturbed_pivots && residual <= 100 * epsilon_of(DType::f64) * trial.norm_of_terms(x));
  // Each step adds the same null vector again, so the last is a quarter of x. The estimate may not show that,
  // since growth in the factors enlarges the pivot that stands for 0.
  const bool diverges = is_stable && !is_nonsingular && last_step > 0.15 * inverse_norm;
  // Both are lower bounds.
  const double condition = greater(is_stable ? trial.condition_estimate(x) : 0,
                                   is_nonsingular ? 0 : trial.condition_lower_bound(x));
  const auto solve = [&](const AnyVector& right) { return std::optional(trial.solved(right)); };
  if (diverges || !(condition * epsilon_of(DType::f64) < 1) ||
      (condition * precision >= 1 && (!is_stable || is_decided_by_rounding(*local_system(scaled), x, solve))))
    return {Finding::singular, condition};
  return {is_stable ? Finding::sound : Finding::unstable, condition, is_accurate};
}

FactorCheck check_regularised_factors(Factors& factors, const SparsePtr& scaled, double shift) {
  using Finding = FactorCheck::Finding;
  const FactorTrial trial(factors, scaled);
  const AnyVector probe = probe_vector(scaled->rows, 0);
  const AnyVector b = trial.stored(scaled * probe);
  AnyVector x = trial.solved(b);
  x += trial.solved(b - scaled * x);
  // The shift itself leaves a residual, and an unstable pivot shows as a large null vector.
  const bool is_solved =
      norm_of(b - scaled * x) <= 10 * shift * norm_of(probe) && norm_of(x) <= 1e3 * norm_of(probe);
  return {.finding = is_solved ? Finding::sound : Finding::unstable, .is_regularised = true};
}

}  // namespace lacuna::detail
