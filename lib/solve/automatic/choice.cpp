// What solve(A, b) does: substitution, or factors where that is estimated to be fastest, or else iterations.
#include "lacuna/solve/solver.hpp"
#include "solve/automatic/system_facts.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/direct/triangular.hpp"
#include "solve/system/backward_error.hpp"
#include "solve/system/strategy.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// Iterates in double precision on a single-precision system, and rounds the answer. In single precision,
/// rounding alone keeps the residual of a large mesh above the tolerance, and hides how good the answer is.
class InDoublePrecision final : public Strategy {
 public:
  InDoublePrecision(SparsePtr wide, StrategyPtr iterations)
      : wide_(std::move(wide)), iterations_(std::move(iterations)), backward_error_(wide_) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    AnyVector wide_x = unset_vector(wide_->dtype(), wide_->rows) = x;
    const AnyVector wide_b = unset_vector(wide_->dtype(), wide_->rows) = b;
    SolveReport report = iterations_->improve(wide_x, wide_b);
    const AnyVector rounded = unset_vector(x.dtype(), wide_->rows) = wide_x;
    const AnyVector r = vector_of(wide_b - wide_ * (wide_x = rounded), wide_->rows);
    const double residual = norm_of(r) / norm_of(wide_b);
    if (report.converged() && (!std::isfinite(residual) || is_spoilt_by_rounding(wide_x, wide_b, r)))
      report.outcome = Outcome::stagnation;
    if (std::isfinite(residual)) x = rounded;
    report.residual = residual;
    return report;
  }

  std::optional<SolveReport> solve_together(const DensePtr& b, const DensePtr& x) override {
    return iterations_->solve_together(b, x);
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    StrategyPtr inner = iterations_->adjoint(kind);
    return inner ? std::make_unique<InDoublePrecision>(formed(adjoint_of(wide_)), std::move(inner)) : nullptr;
  }
  double log_determinant() override { return iterations_->log_determinant(); }
  void release_factors() override { iterations_->release_factors(); }

  bool refresh(const SparsePtr& values) override {
    const SparsePtr wide = formed(values, wide_->dtype());
    if (!iterations_->refresh(wide)) return false;
    wide_ = wide;
    backward_error_ = BackwardError(wide);
    return true;
  }

  std::string describe() const override { return "It works in double precision. " + iterations_->describe(); }

 private:
  /// If rounding the answer leaves a tenth of b on rows of equal size, then rounding the entries has changed
  /// the answer as much: the matrix is singular to working precision. Small integers weren't rounded.
  bool is_spoilt_by_rounding(const AnyVector& x, const AnyVector& b, const AnyVector& r) {
    constexpr double most_error = 1e-4;
    return backward_error_.measure(x, b, r, BackwardError::Floor::where_needed, 0.1 / most_error).mean >
               2 * most_error &&
           precision_of(formed(wide_, narrowed(wide_->dtype()))) > epsilon_of(DType::f64);
  }

  SparsePtr wide_;
  StrategyPtr iterations_;
  BackwardError backward_error_;
};

}  // namespace

SystemSolver automatic_solver() {
  return {
      solver_kept_with,
      "The method is chosen when this runs: substitution for a triangular matrix; else factors, if that is "
      "estimated to be fastest or the matrix is indefinite; else iterations on the device, with multigrid "
      "where it "
      "pays and factors as the last resort. Factors come from cuSOLVER for a dense matrix, from cuDSS if it "
      "is "
      "installed, or from Eigen on the host. solver(A) shows the choice."};
}

StrategyPtr automatic_strategy(const SparsePtr& matrix, bool is_repeatable) {
  // Factors leave only rounding and detect singular matrices, which is worth this long.
  const double short_time = current_device().info().is_gpu ? 0.01 : 0.03;

  require_finite(matrix);
  if (triangle_order_of(matrix->pattern)->side != TriangleOrder::Side::neither)
    return triangular_strategy(matrix);
  const SolveTimes times = solve_times(*matrix);
  const double iterating = first_bad_pivot(*matrix) < 0 ? times.multigrid : times.until_failure;
  FactorOptions options{.is_repeatable = is_repeatable,
                        .reason = "Factors are estimated to be the fastest way, or to take almost no time. "};
  if (is_nearly_full(*matrix) && current_device().is_cuda()) return direct_strategy(matrix, options);
  if (factors_within(matrix, greater(short_time, iterating), true)) {
    // Starting cuDSS on a small pattern takes 20 to 45 ms.
    options.stays_on_host = factors_within(matrix, 0.03, true);
    return direct_strategy(matrix, options);
  }
  return in_best_order(matrix, [&](const SparsePtr& ordered) -> StrategyPtr {
    const DType dtype = ordered->dtype();
    if (dtype == widened(dtype)) return fallback_strategy(ordered, dtype, is_repeatable);
    const SparsePtr wide = formed(ordered, widened(dtype));
    return std::make_unique<InDoublePrecision>(wide, fallback_strategy(wide, dtype, is_repeatable));
  });
}

}  // namespace lacuna::detail
