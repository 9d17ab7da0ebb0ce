#include "solve/direct/factor_check.hpp"

#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

class FactorTrial {
 public:
  FactorTrial(Factors& factors, const SparsePtr& scaled) : factors_(factors), a_(scaled) {}

  AnyVector stored(const AnyExpression& value) const { return unset_vector(a_->dtype(), a_->rows) = value; }
  double terms_of(const AnyVector& x) const { return norm_of(abs_of(a_) * abs_of(x)); }

  AnyVector solved(const AnyExpression& b, bool is_adjoint = false) const {
    const AnyVector x = unset_vector(a_->dtype(), a_->rows);
    factors_.solve(*stored(b).state(), *x.state(), is_adjoint);
    return x;
  }

  /// Hager's estimate in the 1-norm, from a solution for a right-hand side whose elements are about 1.
  double condition_from(AnyVector x) const {
    const auto one_norm = [](const AnyVector& vector) { return reduced(ReduceOp::abs_sum, vector); };
    double inverse_norm = one_norm(x) / static_cast<double>(a_->rows);
    for (int round = 0; round < 2; ++round) {
      const AnyVector slopes =
          solved({Op::where, {{Op::less_equal, {abs_of(x), 0.0}}, 1.0, x / abs_of(x)}}, true);
      const double steepest = reduced(ReduceOp::abs_max, slopes);
      if (!std::isfinite(steepest)) return HUGE_VAL;
      // Rounding may differ between the two statements.
      const AnyVector corner =
          stored({Op::where, {{Op::less_equal, {abs_of(slopes), (1 - 1e-15) * steepest}}, 0.0, 1.0}});
      x = solved(corner);
      const double found = one_norm(x) / one_norm(corner);
      if (!std::isfinite(found)) return HUGE_VAL;
      inverse_norm = greater(inverse_norm, found);
    }
    return inverse_norm * reduced(ReduceOp::max, row_sums_of(adjoint_of(abs_of(a_))));
  }

  /// A lower bound that holds however poor the factors are. Refining towards A * x = 0 leaves a null vector.
  double least_condition_from(AnyVector x) const {
    double least = 0;
    for (int round = 0; round < 3; ++round) {
      x -= solved(a_ * x);
      const double size = norm_of(x);
      if (!std::isnormal(size)) break;
      x = x / size;
      least = greater(least, terms_of(x) / norm_of(a_ * x));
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
  // A random vector has a part of about 1 outside the range of a singular matrix, and less than this only one
  // time in ten thousand.
  constexpr double proving_residual = 1e-4;
  constexpr int most_refinements = 3;
  const FactorTrial trial(factors, scaled);
  const AnyVector b = trial.stored(probe_vector(scaled->rows, 0));
  AnyVector x = trial.solved(b);
  AnyVector r = trial.stored(b - scaled * x);
  double residual = norm_of(r);
  const double first_residual = residual;
  for (int round = 0; round < most_refinements && std::isfinite(residual) && residual > proving_residual;
       ++round) {
    x += trial.solved(r);
    residual = norm_of(r = b - scaled * x);
  }
  if (!std::isfinite(residual)) return {known_stable ? Finding::singular : Finding::unstable};
  // The scaled matrix has a norm of at most about 1, and norm(x) is about the Frobenius norm of its inverse.
  const double rough = norm_of(x);
  // The first residual is also about the error in the determinant's logarithm.
  const bool is_accurate = !factors.has_replaced_pivots &&
                           first_residual <= greater(1e-9 * std::sqrt(static_cast<double>(scaled->rows)),
                                                     100 * epsilon_of(DType::f64) * rough);
  const bool is_proven = residual <= proving_residual;
  if (is_proven && (precision == epsilon_of(DType::f64) ||
                    rough * std::sqrt(static_cast<double>(scaled->rows)) * precision < 1e-3))
    return {Finding::sound, rough * norm_of(scaled * b) / norm_of(b), is_accurate};
  const bool is_stable =
      is_proven || known_stable ||
      (!factors.has_replaced_pivots && residual <= 100 * epsilon_of(DType::f64) * trial.terms_of(x));
  // Both are lower bounds.
  const double condition =
      greater(is_stable ? trial.condition_from(x) : 0, is_proven ? 0 : trial.least_condition_from(x));
  if (!(condition * precision < 1)) return {Finding::singular, condition};
  return {is_stable ? Finding::sound : Finding::unstable, condition, is_accurate};
}

}  // namespace lacuna::detail
