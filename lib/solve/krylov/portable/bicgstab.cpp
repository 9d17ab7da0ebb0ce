// BiCGSTAB, preconditioned from the right, so that its residual is the system's own.
#include "solve/krylov/device_scalars.hpp"

namespace lacuna::detail {
namespace {

struct BicgstabScalars : Control {
  WideComplex next_rho;  // dot(shadow, r)
  WideComplex shadow_v;
  WideComplex s_t;
  WideComplex t_norm;
  WideComplex norm;
  WideComplex rho;
  WideComplex alpha_value;
  WideComplex omega_value;
  VectorFactor alpha;
  VectorFactor omega;
  VectorFactor beta;
  VectorFactor beta_omega;
};

class Bicgstab final : public Krylov {
 public:
  explicit Bicgstab(const KrylovProblem& problem)
      : Krylov(problem),
        a_(problem.matrix),
        m_(problem.preconditioner),
        shadow_(problem.column()),
        p_(problem.column()),
        v_(problem.column()),
        t_(problem.column()),
        p_hat_(problem.preconditioned(p_)),
        s_hat_(problem.preconditioned(r)),
        s_(problem.dtype) {}

  const Control* control() const override { return s_.data(); }

  void start(const Control& control) override {
    s_.reset(control);
    p_ = r;
    run({with_dot(shadow_, r, r, s_[&BicgstabScalars::rho])});
  }

  void iterate(Index /*number*/) override {
    const AnyExpression alpha = s_[&BicgstabScalars::alpha];
    const AnyExpression omega = s_[&BicgstabScalars::omega];
    if (m_) p_hat_ = m_ * p_;
    run({with_dot(v_, a_ * p_hat_, shadow_, s_[&BicgstabScalars::shadow_v])});
    s_.update([] LACUNA_HD(BicgstabScalars & s) { s.set(s.alpha, s.alpha_value = s.rho / s.shadow_v); });
    r -= alpha * v_;
    if (m_) s_hat_ = m_ * r;
    run_ahead({with_dot(t_, a_ * s_hat_, r, s_[&BicgstabScalars::s_t])});
    run({only_norm(t_, s_[&BicgstabScalars::t_norm])});
    s_.update([] LACUNA_HD(BicgstabScalars & s) {
      s.omega_value =
          s.t_norm.re == 0 ? WideComplex{} : (1 / s.t_norm.re) * ((1 / s.t_norm.re) * conjugate(s.s_t));
      s.set(s.omega, s.omega_value);
    });
    run({{x, x + alpha * p_hat_ + omega * s_hat_},
         with_norm(r, r - omega * t_, s_[&BicgstabScalars::norm]),
         only_dot(shadow_, r, s_[&BicgstabScalars::next_rho])});
    s_.update([] LACUNA_HD(BicgstabScalars & s) {
      s.record(s.norm.re);
      s.require(!(s.next_rho == WideComplex{}));
      const WideComplex beta_omega = s.next_rho / s.rho * s.alpha_value;
      s.set(s.beta, beta_omega / s.omega_value);
      s.set(s.beta_omega, beta_omega);
      s.rho = s.next_rho;
    });
    p_ = r + s_[&BicgstabScalars::beta] * p_ - s_[&BicgstabScalars::beta_omega] * v_;
  }

 private:
  AnyExpression a_;
  OperatorPtr m_;
  AnyVector shadow_;
  AnyVector p_;
  AnyVector v_;
  AnyVector t_;
  AnyVector p_hat_;
  AnyVector s_hat_;
  DeviceScalars<BicgstabScalars> s_;
};

}  // namespace
}  // namespace lacuna::detail

lacuna::Method lacuna::bicgstab(IterationOptions options) {
  return detail::krylov_method<detail::Bicgstab>("BiCGSTAB", detail::Needs::any_matrix, std::move(options));
}
