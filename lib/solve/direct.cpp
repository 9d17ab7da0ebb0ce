// Solves with factors, or by substitution, and refines the answer on the true residual.
#include "core/message.hpp"
#include "solve/factoriser.hpp"
#include "solve/triangular.hpp"

namespace lacuna::detail {
namespace {

class Direct final : public Strategy {
 public:
  Direct(std::string name, SparsePtr matrix, OperatorPtr inverse, bool is_substitution)
      : name_(std::move(name)),
        matrix_(std::move(matrix)),
        inverse_(std::move(inverse)),
        is_substitution_(is_substitution) {}

  SolveReport improve(Column& x, const Column& b) override {
    constexpr Index most_refinements = 5;
    const DType dtype = x.dtype();
    const double epsilon = epsilon_of(dtype);
    const double scale = norm_of(b);
    Column r(dtype, matrix_->rows);
    Column next(dtype, matrix_->rows);
    SolveReport report{name_, Outcome::stagnation};
    report.history.push_back(report.residual = norm_of(b - matrix_ * x) / scale);
    next = inverse_ * b;
    for (;;) {
      const double residual = norm_of(r = b - matrix_ * next) / scale;
      if (!std::isfinite(residual) || (report.iterations > 0 && residual >= report.residual)) break;
      const bool gains = report.iterations++ == 0 || residual < report.residual / 2;
      x = next;
      report.history.push_back(report.residual = residual);
      if (!gains || residual <= 4 * epsilon || report.iterations > most_refinements) break;
      next += inverse_ * r;
    }
    // For an ill-conditioned matrix, rounding the exact solution already leaves this much.
    const auto rounding = [&] { return 16 * epsilon * norm_of(abs_of(matrix_) * abs_of(x)) / scale; };
    if (report.residual <= default_tolerance(dtype) || report.residual <= lesser(rounding(), 0.1))
      report.outcome = Outcome::converged;
    return report;
  }

  std::string describe() const override {
    const std::string& device = current_device().info().name;
    return is_substitution_
               ? text("Substitution on ", device, ", in an order that was found once, on the host.")
               : text(name_, ". ", inverse_->describe(), ". Substitution and refinement run on ", device,
                      ".");
  }

  OperatorPtr exact_inverse() const override { return is_substitution_ ? inverse_ : nullptr; }

 private:
  std::string name_;
  SparsePtr matrix_;
  OperatorPtr inverse_;
  bool is_substitution_;
};

}  // namespace

StrategyPtr direct_strategy(MethodKind kind, const SparsePtr& matrix) {
  require_finite(matrix);
  const Factoriser factor = kind == MethodKind::lu ? host_lu : host_cholesky;
  return std::make_unique<Direct>(name_of(kind), matrix, factor(matrix), false);
}

StrategyPtr triangular_strategy(const SparsePtr& matrix) {
  if (const Index row = first_bad_pivot(*matrix); row >= 0)
    throw SingularError(
        text("solve: the triangular matrix is singular: the diagonal of row ", row, " is 0 or not finite"),
        0);
  return std::make_unique<Direct>("substitution", matrix, triangular_inverse(matrix), true);
}

void require_finite(const SparsePtr& matrix) {
  if (!std::isfinite(reduced(ReduceOp::abs_max, matrix)))
    throw SingularError("solve: the matrix has a NaN or an infinity", 0);
}

}  // namespace lacuna::detail
