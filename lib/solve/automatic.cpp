// What solve(A, b) does: substitution, or LU where that is estimated to be fastest, or else iterations.
#include "lacuna/solve/solver.hpp"
#include "solve/strategy.hpp"
#include "solve/system_facts.hpp"
#include "solve/triangular.hpp"
#include "solve/verdict.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {
namespace {

/// Iterates in double precision on a single-precision system, and rounds the answer. In single precision,
/// rounding alone keeps the residual of a large mesh above the tolerance, and hides how good the answer is.
class InDoublePrecision final : public Strategy {
 public:
  explicit InDoublePrecision(const SparsePtr& matrix)
      : wide_(formed(matrix, widened(matrix->dtype()))),
        iterations_(fallback_strategy(wide_, matrix->dtype())) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    AnyVector wide_x = unset_vector(wide_->dtype(), wide_->rows) = x;
    const AnyVector wide_b = unset_vector(wide_->dtype(), wide_->rows) = b;
    SolveReport report = iterations_->improve(wide_x, wide_b);
    const AnyVector rounded = unset_vector(x.dtype(), wide_->rows) = wide_x;
    const double residual = norm_of(wide_b - wide_ * (wide_x = rounded)) / norm_of(wide_b);
    // If rounding the answer spoils it, the matrix is singular to working precision.
    if (report.converged() && !(residual <= greater(0.1, report.residual)))
      report.outcome = Outcome::stagnation;
    if (std::isfinite(residual)) x = rounded;
    report.residual = residual;
    return report;
  }

  std::optional<SolveReport> solve_together(const DensePtr& b, const DensePtr& x) override {
    return iterations_->solve_together(b, x);
  }

  bool refresh(const SparsePtr& values) override {
    const SparsePtr wide = formed(values, wide_->dtype());
    if (!iterations_->refresh(wide)) return false;
    wide_ = wide;
    return true;
  }

  std::string describe() const override { return "It works in double precision. " + iterations_->describe(); }

 private:
  SparsePtr wide_;
  StrategyPtr iterations_;
};

}  // namespace

SystemSolver automatic_solver() {
  return {
      solver_kept_with,
      "The method is chosen when this runs: substitution for a triangular matrix; else LU, factored on "
      "the host, if that is estimated to be fastest; else iterations on the device, with multigrid where it "
      "pays and LU as the last resort. solver(A) shows the choice."};
}

StrategyPtr automatic_strategy(const SparsePtr& matrix) {
  // LU is accurate to rounding and detects singular matrices, which is worth this long.
  constexpr double short_time = 0.03;
  constexpr double methods_without_multigrid = 4;
  require_finite(matrix);
  if (triangle_order_of(matrix->pattern)->side != TriangleOrder::Side::neither)
    return triangular_strategy(matrix);
  const SolveTimes times = solve_times(*matrix);
  const double iterating = first_bad_pivot(*matrix) < 0
                               ? times.multigrid
                               : methods_without_multigrid *
                                     static_cast<double>(iteration_limit_for(matrix->rows)) * times.iteration;
  if (factors_within(matrix, greater(short_time, iterating))) return direct_strategy(state_of(lu()), matrix);
  if (matrix->dtype() != widened(matrix->dtype())) return std::make_unique<InDoublePrecision>(matrix);
  return fallback_strategy(matrix, matrix->dtype());
}

}  // namespace lacuna::detail
