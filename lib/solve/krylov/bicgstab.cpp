// BiCGSTAB, preconditioned from the right, so that its residual is the system's own.
#include "solve/krylov/scalars.hpp"

namespace lacuna::detail {
namespace {

struct BicgstabScalars : Control {
  Wide next_rho;  // dot(shadow, r)
  Wide shadow_v;
  Wide s_t;
  Wide t_norm;
  Wide norm;
  Wide rho;
  Wide alpha_value;
  Wide omega_value;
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
    shadow_.assign_with_dot(r, r, s_[&BicgstabScalars::rho]);
  }

  void iterate(Index /*number*/) override {
    const Value alpha = s_[&BicgstabScalars::alpha];
    const Value omega = s_[&BicgstabScalars::omega];
    if (m_) p_hat_ = m_ * p_;
    v_.assign_with_dot(a_ * p_hat_, shadow_, s_[&BicgstabScalars::shadow_v]);
    s_.update([] LACUNA_HD(BicgstabScalars & s) { s.set(s.alpha, s.alpha_value = s.rho / s.shadow_v); });
    r -= alpha * v_;
    if (m_) s_hat_ = m_ * r;
    t_.assign_with_dot(a_ * s_hat_, r, s_[&BicgstabScalars::s_t]);
    norm_into(s_[&BicgstabScalars::t_norm], t_);
    s_.update([] LACUNA_HD(BicgstabScalars & s) {
      s.omega_value = s.t_norm.re == 0 ? Wide{} : (1 / s.t_norm.re) * ((1 / s.t_norm.re) * conjugate(s.s_t));
      s.set(s.omega, s.omega_value);
    });
    x += alpha * p_hat_ + omega * s_hat_;
    r.assign_with_norm(r - omega * t_, s_[&BicgstabScalars::norm]);
    dot_into(s_[&BicgstabScalars::next_rho], shadow_, r);
    s_.update([] LACUNA_HD(BicgstabScalars & s) {
      s.record(s.norm.re);
      s.require(!(s.next_rho == Wide{}));
      const Wide beta_omega = s.next_rho / s.rho * s.alpha_value;
      s.set(s.beta, beta_omega / s.omega_value);
      s.set(s.beta_omega, beta_omega);
      s.rho = s.next_rho;
    });
    p_ = r + s_[&BicgstabScalars::beta] * p_ - s_[&BicgstabScalars::beta_omega] * v_;
  }

 private:
  Value a_;
  OperatorPtr m_;
  Column shadow_;
  Column p_;
  Column v_;
  Column t_;
  Column p_hat_;
  Column s_hat_;
  DeviceScalars<BicgstabScalars> s_;
};

}  // namespace

std::unique_ptr<Krylov> make_bicgstab(const KrylovProblem& problem) {
  return std::make_unique<Bicgstab>(problem);
}

}  // namespace lacuna::detail
