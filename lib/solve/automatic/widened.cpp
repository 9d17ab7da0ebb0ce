#include "solve/automatic/choice.hpp"
#include "solve/system/backward_error.hpp"
#include "solve/system/properties.hpp"
#include "solve/system/sensitivity.hpp"

namespace lacuna::detail {
namespace {

/// Iterates in double precision on a single-precision system, and rounds the answer. In single precision,
/// rounding alone keeps the residual of a large mesh above the tolerance, and hides how good the answer is.
class InDoublePrecision final : public Strategy {
 public:
  InDoublePrecision(SystemPtr wide, StrategyPtr iterations)
      : wide_(std::move(wide)), iterations_(std::move(iterations)), backward_error_(wide_) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    AnyVector wide_x = unset_vector(wide_->dtype(), wide_->rows()) = x;
    const AnyVector wide_b = unset_vector(wide_->dtype(), wide_->rows()) = b;
    SolveReport report = iterations_->improve(wide_x, wide_b);
    const AnyVector rounded = unset_vector(x.dtype(), wide_->rows()) = wide_x;
    const AnyVector r = vector_of(wide_b - wide_->product() * (wide_x = rounded), wide_->rows());
    const double residual = wide_->inner()->norm(r) / wide_->inner()->norm(wide_b);
    if (report.converged() && (!std::isfinite(residual) || is_spoilt_by_rounding(wide_x, wide_b, r)))
      report.outcome = Outcome::stagnation;
    if (std::isfinite(residual)) x = rounded;
    report.residual = residual;
    return report;
  }

  std::optional<SolveReport> iterate_columns(const DensePtr& b, const DensePtr& x) override {
    return iterations_->iterate_columns(b, x);
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    StrategyPtr inner = iterations_->adjoint(kind);
    return inner ? std::make_unique<InDoublePrecision>(wide_->adjoint(), std::move(inner)) : nullptr;
  }
  double log_determinant() override { return iterations_->log_determinant(); }
  Inertia inertia() override { return iterations_->inertia(); }
  void release_factors() override { iterations_->release_factors(); }

  bool refresh(const SystemPtr& values) override {
    const SystemPtr wide = converted(*values, wide_->dtype());
    if (!iterations_->refresh(wide)) return false;
    wide_ = wide;
    is_sensitive_.reset();
    backward_error_ = BackwardError(wide);
    return true;
  }

  std::string describe() const override { return "It works in double precision. " + iterations_->describe(); }

 private:
  /// Whether the matrix is singular to working precision. That costs solves, so it is tested only if the
  /// rounded answer leaves a residual of a tenth of b, with the rows equilibrated.
  bool is_spoilt_by_rounding(const AnyVector& x, const AnyVector& b, const AnyVector& r) {
    constexpr double most_error = 1e-4;
    return backward_error_.measure(x, b, r, BackwardError::Floor::where_needed, 0.1 / most_error).mean >
               2 * most_error &&
           wide_->inner()->holds_anywhere(precision_of(formed(wide_->own_rows(), narrowed(wide_->dtype()))) >
                                          epsilon_of(DType::f64)) &&
           is_sensitive(x);
  }

  bool is_sensitive(const AnyVector& x) {
    const auto solve = [&](const AnyVector& right) {
      AnyVector left(wide_->dtype(), wide_->rows());
      const bool is_solved =
          wide_->inner()->norm(right) == 0 || iterations_->improve(left, right).converged();
      return is_solved ? std::optional(left) : std::nullopt;
    };
    if (!is_sensitive_) is_sensitive_ = is_decided_by_rounding(*wide_, x, solve);
    return *is_sensitive_;
  }

  SystemPtr wide_;
  StrategyPtr iterations_;
  BackwardError backward_error_;
  std::optional<bool> is_sensitive_;
};

}  // namespace

StrategyPtr widened_strategy(const LinearSystem& system, bool is_repeatable) {
  const SystemPtr wide = converted(system, widened(system.dtype()));
  return std::make_unique<InDoublePrecision>(wide, fallback_strategy(wide, system.dtype(), is_repeatable));
}

}  // namespace lacuna::detail
