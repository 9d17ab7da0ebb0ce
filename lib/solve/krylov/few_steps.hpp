#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// CG as plain statements, to learn about a matrix from a few steps. Those don't wait.
class FewCgSteps {
 public:
  FewCgSteps(LinearSystem& system, AnyExpression preconditioner, const AnyExpression& b)
      : x(system.dtype(), system.rows()),
        r(unset_vector(system.dtype(), system.rows()) = b),
        a_(system.product()),
        m_(std::move(preconditioner)),
        inner_(system.inner()) {}

  void take(int steps) {
    for (int step = 0; step < steps; ++step) {
      const AnyVector z = vector_of(m_ * r, r.rows());
      const AnyScalar rho = inner_->total(dot(z, r));
      p_ = z + ratio(rho, rho_) * p_;
      rho_ = rho;
      const AnyVector q = vector_of(a_ * p_, r.rows());
      const AnyScalar alpha = ratio(rho, inner_->total(dot(p_, q)));
      x += alpha * p_;
      r -= alpha * q;
    }
  }

  AnyVector x;
  AnyVector r;

 private:
  AnyScalar ratio(const AnyScalar& a, const AnyScalar& b) const {
    return cast(where(abs(b), a / b, 0), x.dtype());
  }

  AnyExpression a_;
  AnyExpression m_;
  std::shared_ptr<const InnerProduct> inner_;
  AnyVector p_{x.dtype(), x.rows()};
  AnyScalar rho_{widened(x.dtype())};
};

}  // namespace lacuna::detail
