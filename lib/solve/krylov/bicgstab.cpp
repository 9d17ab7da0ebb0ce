// BiCGSTAB, preconditioned from the right, so that its residual is the system's own.
#include "solve/krylov/krylov.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

class Bicgstab final : public Krylov {
 public:
  using Krylov::Krylov;

  void start() override {
    shadow = noise ? r + *noise : r;
    p = v = 0;
    next_rho = total(dot(shadow, r));
    rho = alpha = omega = 1;
  }

  AnyExpression step(Index /*number*/) override {
    control.require(abs(next_rho));
    p = r + coefficient(next_rho / rho * (alpha / omega)) * (p - omega * v);
    rho = next_rho;
    const AnyVector p_hat = preconditioned(p);
    v = A * p_hat;
    alpha = coefficient(rho / total(dot(shadow, v)));
    r -= alpha * v;
    const AnyVector s_hat = preconditioned(r);
    t = A * s_hat;
    const auto [t_dot_s, t_norm] = totals(dot(t, r), norm(t));
    omega = coefficient(where(t_norm, t_dot_s / t_norm / t_norm, 0));
    x = x + alpha * p_hat + omega * s_hat;
    r -= omega * t;
    const auto [r_norm, shadow_dot_r] = totals(norm(r), dot(shadow, r));
    next_rho = shadow_dot_r;
    return r_norm;
  }

  /// Residuals soon become orthogonal to a shadow that has few elements other than 0.
  bool avoid_breakdown() override {
    if (noise) return false;
    noise.emplace(vector() =
                      probe_vector(r.rows(), 2) / std::sqrt(4 * static_cast<double>(problem.total_size())));
    return true;
  }

 private:
  std::optional<AnyVector> noise;
  AnyVector shadow = vector();
  AnyVector p = vector();
  AnyVector v = vector();
  AnyVector t = vector();
  AnyScalar rho{widened(problem.dtype)};
  AnyScalar next_rho{widened(problem.dtype)};
  AnyScalar alpha{problem.dtype};
  AnyScalar omega{problem.dtype};
};

}  // namespace

}  // namespace lacuna::detail

lacuna::Method lacuna::bicgstab(IterationOptions options) {
  return detail::krylov_method<detail::Bicgstab>("BiCGSTAB", detail::Needs::any_matrix, std::move(options),
                                                 detail::BatchedForm::bicgstab);
}
