// Solves with factors, or by substitution, and refines the answer on the true residual.
#include "base/message.hpp"
#include "solve/factoriser.hpp"
#include "solve/triangular.hpp"
#include "solve/verdict.hpp"

namespace lacuna::detail {
namespace {

void require_diagonal(const SparseState& triangle) {
  if (const Index row = first_bad_pivot(triangle); row >= 0)
    throw SingularError(
        text("solve: the triangular matrix is singular: the diagonal of row ", row, " is 0 or not finite"),
        0);
}

class Direct final : public Strategy {
 public:
  /// Without a factoriser, the matrix is triangular.
  Direct(std::string name, SparsePtr matrix, std::unique_ptr<Factoriser> factoriser)
      : name_(std::move(name)),
        matrix_(std::move(matrix)),
        factoriser_(std::move(factoriser)),
        inverse_(factoriser_ ? factoriser_->factor(matrix_) : triangular_inverse(matrix_)) {}

  bool refresh(const SparsePtr& values) override {
    require_finite(values);
    if (factoriser_) {
      inverse_ = factoriser_->factor(values);
      matrix_ = values;
    } else {
      require_diagonal(*values);
      assign_to(matrix_, values);  // Substitution reads these.
    }
    return true;
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    constexpr Index most_refinements = 10;
    const DType dtype = x.dtype();
    const double epsilon = epsilon_of(dtype);
    const double scale = norm_of(b);
    AnyVector r(dtype, matrix_->rows);
    AnyVector next(dtype, matrix_->rows);
    SolveReport report{name_, Outcome::stagnation};
    report.history.push_back(report.residual = norm_of(b - matrix_ * x) / scale);
    Verdict verdict(matrix_);
    // Rows whose solution is 0 may never have a small error of their own, so gains in the residual count too.
    double least_error = HUGE_VAL;
    for (next = inverse_ * b;; next += inverse_ * r) {
      const double residual = norm_of(r = b - matrix_ * next) / scale;
      if (!std::isfinite(residual)) break;
      const double error = verdict.measure(next, b, r, Verdict::Floor::none).mean;
      const bool is_first = report.iterations == 0;
      if (!is_first && !(error < least_error / 2) &&
          !(error <= 2 * least_error && residual < report.residual))
        break;
      const bool gains = is_first || error < least_error / 2 || residual < report.residual / 2;
      x = next;
      least_error = error;
      report.history.push_back(report.residual = residual);
      if (++report.iterations > most_refinements || !gains || error <= epsilon) break;
    }
    const double tolerance = default_tolerance(dtype);
    const bool rows_are_solved =
        least_error <= tolerance ||
        verdict.measure(x, b, r = b - matrix_ * x, Verdict::Floor::where_needed).mean <= tolerance;
    if (rows_are_solved && (report.residual <= tolerance ||
                            report.residual <= lesser(Verdict::rounding_level(matrix_, x, scale), 0.1)))
      report.outcome = Outcome::converged;
    return report;
  }

  std::string describe() const override {
    const std::string& device = current_device().info().name;
    return !factoriser_ ? text("Substitution on ", device, ", in an order that was found once.")
                        : text(name_, ". ", inverse_->describe(), ". Substitution and refinement run on ",
                               device, ".");
  }

  bool factors() const override { return factoriser_ != nullptr; }
  OperatorPtr exact_inverse() const override { return factoriser_ ? nullptr : inverse_; }

 private:
  std::string name_;
  SparsePtr matrix_;
  std::unique_ptr<Factoriser> factoriser_;
  OperatorPtr inverse_;
};

}  // namespace

StrategyPtr direct_strategy(const MethodChoice& method, const SparsePtr& matrix) {
  require_finite(matrix);
  std::unique_ptr<Factoriser> factoriser = method.make_factoriser();
  factoriser->analyse(*matrix->pattern);
  return std::make_unique<Direct>(method.name, matrix, std::move(factoriser));
}

StrategyPtr triangular_strategy(const SparsePtr& matrix) {
  require_diagonal(*matrix);
  return std::make_unique<Direct>("substitution", matrix, nullptr);
}

void require_finite(const SparsePtr& matrix) {
  if (!std::isfinite(reduced(ReduceOp::abs_max, matrix)))
    throw SingularError("solve: the matrix has a NaN or an infinity", 0);
}

}  // namespace lacuna::detail
