#include "solve/direct/refinement.hpp"

#include "lacuna/front/selection.hpp"
#include "solve/direct/factors.hpp"
#include "solve/system/backward_error.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {

SolveReport refine(const SparsePtr& matrix, const ApplyInverse& inverse, AnyVector& x, const AnyVector& b,
                   bool* is_stable) {
  constexpr Index most_refinements = 10;
  const DType dtype = x.dtype();
  const double epsilon = epsilon_of(dtype);
  const double tolerance = default_tolerance(dtype);
  const double scale = norm_of(b);
  AnyVector r = unset_vector(dtype, matrix->rows);
  AnyVector next = unset_vector(dtype, matrix->rows);
  const AnyVector correction = unset_vector(dtype, matrix->rows);
  SolveReport report{{}, Outcome::stagnation};
  report.history.push_back(report.residual = norm_of(b - matrix * x) / scale);
  BackwardError backward_error(local_system(matrix));
  // Where the solution is 0, a row's backward error may never get small, so a smaller residual counts as
  // progress too.
  double least_error = HUGE_VAL;
  for (inverse(b, next.state());; inverse(r, correction.state()), next += correction) {
    const double residual = norm_of(r = b - matrix * next) / scale;
    if (!std::isfinite(residual)) break;
    const double error = backward_error.measure(next, b, r, BackwardError::Floor::none).mean;
    const bool is_first = report.iterations == 0;
    const bool falls_steeply = report.residual > tolerance && residual < report.residual / 100;
    if (!is_first && !falls_steeply && !(error < least_error / 2) &&
        !(error <= 2 * least_error && residual < report.residual))
      break;
    const bool gains = is_first || error < least_error / 2 || residual < report.residual / 2;
    x = next;
    least_error = error;
    report.history.push_back(report.residual = residual);
    if (++report.iterations > most_refinements || !gains || error <= epsilon) break;
  }
  if (is_stable != nullptr) *is_stable = least_error <= 4 * epsilon;
  const bool rows_are_solved =
      least_error <= tolerance ||
      backward_error.measure(x, b, r = b - matrix * x, BackwardError::Floor::where_needed).mean <= tolerance;
  if (rows_are_solved &&
      (report.residual <= tolerance || report.residual <= BackwardError::rounding_level(matrix, x, scale)))
    report.outcome = Outcome::converged;
  return report;
}

std::optional<SolveReport> refine_block(const AnyExpression& matrix, const ApplyInverse& inverse,
                                        const DensePtr& x, const DensePtr& b) {
  constexpr Index most_solves = 3;
  const auto block_of = [&](DType dtype) { return unset_columns(dtype, b->rows, b->cols); };
  const DensePtr r = block_of(b->dtype);
  const DensePtr correction = block_of(b->dtype);
  const DensePtr errors = block_of(real_of(b->dtype));
  const double tolerance = default_tolerance(b->dtype);
  const auto column_sums = [](const AnyExpression& block) { return row_sums(adjoint(abs(block))); };
  const auto ratio = [](const AnyExpression& part, const AnyExpression& whole) {
    return where(part <= 0.0, 0.0, part / whole);
  };
  const auto last_norm = [](const DensePtr& block) {
    return norm_of(AnyVector(dense_part(*block, all, block->cols - 1)));
  };
  inverse(as_block(b), x);
  for (Index solves = 1;; ++solves) {
    assign_to(r, as_block(b) - matrix * as_block(x));
    assign_to(errors, abs(matrix) * abs(as_block(x)) + abs(as_block(b)));
    assign_to(errors, ratio(abs(as_block(r)), as_block(errors)));
    // As in BackwardError, the root mean square over the rows.
    const double error =
        std::sqrt(reduced(ReduceOp::abs_max, column_sums(hadamard(as_block(errors), as_block(errors)))) /
                  static_cast<double>(b->rows));
    if (error <= 2 * epsilon_of(b->dtype) || solves == most_solves || !std::isfinite(error)) {
      const double residual =
          reduced(ReduceOp::abs_max, ratio(column_sums(as_block(r)), column_sums(as_block(b))));
      if (!(error <= tolerance && residual <= (error <= 2 * epsilon_of(b->dtype) ? 1e-3 : tolerance)))
        return std::nullopt;
      const double left = last_norm(r);
      const double last = left > 0 ? left / last_norm(b) : 0;
      return SolveReport{{}, Outcome::converged, solves, last, {1, last}};
    }
    inverse(as_block(r), correction);
    assign_to(x, as_block(x) + as_block(correction));
  }
}

}  // namespace lacuna::detail
