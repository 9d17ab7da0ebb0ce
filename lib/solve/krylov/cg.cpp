// Conjugate gradients.
#include "solve/krylov/preconditioned_residual.hpp"

namespace lacuna::detail {
namespace {

class Cg final : public Krylov {
 public:
  using Krylov::Krylov;

  void start() override {
    const auto [z, r_dot_z, r_norm] = precondition.compute();
    p = z;
    rho = r_dot_z;
    last_alpha = 0;
  }

  AnyExpression step(Index /*number*/) override {
    q = A * p;
    const AnyScalar alpha = rho / real(total(dot(p, q)));
    r -= rounded(alpha) * q;
    const auto [z, r_dot_z, r_norm] = precondition.compute();
    // Its sign changes if the matrix isn't definite.
    x += control.coefficient(alpha, problem.dtype, 0 <= alpha * last_alpha) * p;
    last_alpha = alpha;
    p = z + rounded(r_dot_z / rho) * p;
    rho = r_dot_z;
    return r_norm;
  }

  std::optional<Multiple> preconditioned_residual() const override { return precondition.last(); }

 private:
  PreconditionedResidual precondition{problem, r};
  AnyVector p = vector();
  AnyVector q = vector();
  AnyScalar rho{DType::f64};
  AnyScalar last_alpha{DType::f64};
};

}  // namespace

}  // namespace lacuna::detail

lacuna::Method lacuna::cg(IterationOptions options) {
  return detail::krylov_method<detail::Cg>("CG", detail::Needs::hermitian_matrix, std::move(options),
                                           detail::BatchedForm::cg);
}
