// MINRES. It carries the residual along, since its own estimate is in the preconditioner's norm.
#include "solve/krylov/device_scalars.hpp"

namespace lacuna::detail {
namespace {

struct MinresScalars : Control {
  WideComplex alpha;
  WideComplex beta_squared;
  WideComplex norm;
  // The Lanczos coefficient, the last rotation, and what it left of the tridiagonal matrix and the right-hand
  // side.
  double beta;
  double cosine;
  double sine;
  double delta_bar;
  double epsilon;
  double phi_bar;
  double unit;  // The matrix is multiplied by this, so that the squares of its products stay within range.
  VectorFactor of_product;
  VectorFactor of_z;
  VectorFactor of_older;
  VectorFactor of_newer;
  VectorFactor w_of_v;
  VectorFactor w_of_older;
  VectorFactor w_of_newer;
  VectorFactor phi;
  VectorFactor r_of_r;
  VectorFactor r_of_lanczos;

  LACUNA_INLINE void rotate() {
    const double next = std::sqrt(beta_squared.re);
    const double delta = cosine * delta_bar + sine * alpha.re;
    const double gamma_bar = sine * delta_bar - cosine * alpha.re;
    const double gamma = std::hypot(gamma_bar, next);
    set(w_of_v, 1 / gamma);
    set(w_of_older, epsilon / gamma);
    set(w_of_newer, delta / gamma);
    epsilon = sine * next;
    delta_bar = -cosine * next;
    cosine = gamma_bar / gamma;
    sine = next / gamma;
    set(phi, cosine * phi_bar * unit);
    set(r_of_r, sine * sine);
    set(r_of_lanczos, phi_bar * cosine / gamma);
    phi_bar *= sine;
    set(of_older, next / beta);
    beta = next;
  }
};

class Minres final : public Krylov {
 public:
  explicit Minres(const KrylovProblem& problem)
      : Krylov(problem),
        a_(problem.matrix),
        m_(problem.preconditioner),
        lanczos_{problem.column(), problem.column()},
        w_{problem.column(), problem.column()},
        z_{problem.preconditioned(lanczos_[0]), problem.preconditioned(lanczos_[1])},
        v_(problem.column()),
        s_(problem.dtype) {}

  const Control* control() const override { return s_.data(); }
  Index period() const override { return 2; }

  void start(const Control& control) override {
    s_.reset(control);
    lanczos_[0] = w_[0] = w_[1] = 0;
    lanczos_[1] = r;
    precondition(1);
    // A preconditioner already brings the products near 1.
    const bool needs_unit = !m_;
    if (needs_unit) run({with_norm(v_, a_ * r, s_[&MinresScalars::norm])});
    s_.update([needs_unit] LACUNA_HD(MinresScalars & s) {
      s.unit = needs_unit && s.norm.re > 0 ? std::ldexp(1.0, -std::ilogb(s.norm.re)) : 1;
      s.set(s.of_product, s.unit);
      s.phi_bar = s.beta = std::sqrt(s.beta_squared.re);
      s.cosine = -1;
      s.set(s.of_z, 1 / s.beta);
    });
  }

  /// The newest vector of each pair overwrites the older one.
  void iterate(Index number) override {
    const std::size_t older = number % 2;
    const std::size_t newer = 1 - older;
    v_ = s_[&MinresScalars::of_z] * z_[newer];
    run({with_dot(lanczos_[older],
                  s_[&MinresScalars::of_product] * (a_ * v_) - s_[&MinresScalars::of_older] * lanczos_[older],
                  v_, s_[&MinresScalars::alpha])});
    s_.update([] LACUNA_HD(MinresScalars & s) { s.set(s.of_newer, s.alpha.re / s.beta); });
    lanczos_[older] -= s_[&MinresScalars::of_newer] * lanczos_[newer];
    precondition(older);
    s_.update([] LACUNA_HD(MinresScalars & s) { s.rotate(); });
    run({{w_[older], s_[&MinresScalars::w_of_v] * v_ - s_[&MinresScalars::w_of_older] * w_[older] -
                         s_[&MinresScalars::w_of_newer] * w_[newer]},
         {x, x + s_[&MinresScalars::phi] * w_[older]},
         with_norm(r, s_[&MinresScalars::r_of_r] * r - s_[&MinresScalars::r_of_lanczos] * lanczos_[older],
                   s_[&MinresScalars::norm])});
    s_.update([] LACUNA_HD(MinresScalars & s) {
      s.record(s.norm.re);
      s.set(s.of_z, 1 / s.beta);
    });
  }

 private:
  void precondition(std::size_t k) {
    run({with_dot(z_[k], m_ ? m_ * lanczos_[k] : AnyExpression(lanczos_[k]), lanczos_[k],
                  s_[&MinresScalars::beta_squared])});
  }

  AnyExpression a_;
  OperatorPtr m_;
  std::array<AnyVector, 2> lanczos_;
  std::array<AnyVector, 2> w_;
  std::array<AnyVector, 2> z_;
  AnyVector v_;
  DeviceScalars<MinresScalars> s_;
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::minres(IterationOptions options) {
  return detail::krylov_method<detail::Minres>("MINRES", detail::Needs::hermitian_matrix, std::move(options));
}
