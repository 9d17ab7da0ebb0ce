// Paige and Saunders' MINRES. It carries the residual along, since its own estimate is in the
// preconditioner's norm.
#include "solve/krylov/krylov.hpp"

namespace lacuna::detail {
namespace {

class Minres final : public Krylov {
 public:
  using Krylov::Krylov;

  void start() override {
    u = w = w_old = 0;
    q = r;
    const AnyVector z = preconditioned(q);
    phi_bar = beta = size_of_q(z);
    next_lanczos_vector(z);
    cosine = -1;
    sine = delta_bar = epsilon = 0;
  }

  AnyExpression step(Index /*number*/) override {
    // Lanczos.
    q = A * v - rounded(beta) * u_old;
    const AnyExpression alpha = real(total(dot(v, q)));
    q -= rounded(alpha) * u;
    const AnyVector z = preconditioned(q);
    beta = size_of_q(z);

    // The last rotation is applied to the new column of the tridiagonal matrix, and the next one removes its
    // beta.
    const AnyScalar delta = cosine * delta_bar + sine * alpha;
    const AnyScalar gamma_bar = sine * delta_bar - cosine * alpha;
    const AnyScalar gamma = hypot(gamma_bar, beta);
    const AnyVector w_new = unset_vector(problem.dtype, v.rows()) =
        coefficient(1 / gamma) * v - coefficient(epsilon / gamma) * w_old - coefficient(delta / gamma) * w;
    epsilon = sine * beta;
    delta_bar = -cosine * beta;
    cosine = gamma_bar / gamma;
    sine = beta / gamma;

    const AnyScalar phi = cosine * phi_bar;
    x += coefficient(phi) * w_new;
    r = rounded(sine * sine) * r - rounded(phi / gamma) * q;
    phi_bar = sine * phi_bar;
    w_old = w;
    w = w_new;
    next_lanczos_vector(z);
    return total(norm(r));
  }

 private:
  /// In the preconditioner's norm. Without one, no square is formed, since that might overflow.
  AnyExpression size_of_q(const AnyVector& z) const {
    return problem.preconditioner ? sqrt(real(total(dot(q, z)))) : AnyExpression(total(norm(q)));
  }

  void next_lanczos_vector(const AnyVector& z) {
    const AnyScalar scale = rounded(where(beta > 0, 1 / beta, 0));
    u_old = u;
    u = scale * q;
    if (problem.preconditioner) v = scale * z;
  }

  AnyVector q = vector();
  AnyVector u = vector();
  AnyVector u_old = vector();
  AnyVector v = problem.preconditioner ? vector() : u;  // M * u
  AnyVector w = vector();
  AnyVector w_old = vector();
  AnyScalar beta{DType::f64};
  AnyScalar cosine{DType::f64};
  AnyScalar sine{DType::f64};
  AnyScalar delta_bar{DType::f64};
  AnyScalar epsilon{DType::f64};
  AnyScalar phi_bar{DType::f64};
};

}  // namespace

}  // namespace lacuna::detail

lacuna::Method lacuna::minres(IterationOptions options) {
  return detail::krylov_method<detail::Minres>("MINRES", detail::Needs::hermitian_matrix, std::move(options));
}
