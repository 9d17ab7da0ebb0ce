#include "solve/krylov/residual_restarts.hpp"

#include "solve/krylov/forward_error.hpp"

namespace lacuna::detail {
namespace {

/// Tracks the restarts that follow once norm(r) is small. They solve for the rows whose residual the larger
/// rows hid, from the largest down. So a restart makes progress if the remaining rows' residual shrinks, even
/// if the mean error doesn't.
struct Corrections {
  double least_residual = HUGE_VAL;
  double least_error = HUGE_VAL;
  bool was_cut_short = false;  // By a restart.

  bool have_begun() const { return least_error < HUGE_VAL; }

  /// Whether to restart again. If the answer is acceptable already, only a smaller error counts as progress.
  bool make_progress(double residual, double error, bool is_acceptable) {
    const double enough = was_cut_short ? 0.99 : 0.5;
    const bool gains = error < enough * least_error || (!is_acceptable && residual < enough * least_residual);
    least_residual = lesser(least_residual, residual);
    least_error = lesser(least_error, error);
    return gains && residual > 0;
  }
};

SolveReport ended(SolveReport& report, Outcome outcome) {
  report.outcome = outcome;
  return std::move(report);
}

}  // namespace

SolveReport ResidualRestarts::reduce(AnyVector& x, const AnyVector& b, const ResidualGoal& goal,
                                     SolveReport report) {
  const double scale = goal.scale;
  const double tolerance = goal.tolerance;
  const AnyExpression a = problem_.matrix;
  const InnerProduct& inner = *problem_.inner;
  AnyVector& r = runner_.krylov->r;
  const Index limit = goal.iteration_limit;
  report.outcome = Outcome::converged;
  report.residual = inner.norm(r = b - a * x) / scale;
  if (report.history.empty()) report.history.push_back(report.residual);
  const double row_tolerance = greater(tolerance, 4 * epsilon_of(problem_.dtype));
  double enough = tolerance;  // Or what rounding allows.
  Corrections corrections;
  runner_.restart_rate(report);
  last_run_size_ = 0;
  for (bool is_first_run = true;; is_first_run = false) {
    const double before = report.residual;
    const bool can_go_on = report.outcome == Outcome::converged && report.iterations < limit;
    // The relative norm of the next run's right-hand side, and the factor by which it is to shrink that.
    double start = before;
    double reduction = tolerance / before;
    const bool corrects = before <= enough;
    if (corrects) {
      const double most_gain = most_balanced_gain(problem_.dtype, row_tolerance, enough > tolerance);
      const auto measure = [&](BackwardError::Floor floor) {
        return backward_error_.measure(x, b, r, floor, most_gain);
      };
      const BackwardError::Errors errors = measure(BackwardError::Floor::where_known);
      if (errors.mean <= (corrections.have_begun() ? row_tolerance : BackwardError::lenient(row_tolerance)))
        return ended(report, Outcome::converged);
      const bool is_acceptable = measure(BackwardError::Floor::where_needed).mean <= row_tolerance;
      BackwardError::keep_unsolved(r, errors, row_tolerance / 4);
      start = inner.norm(r) / scale;
      reduction = greater(row_tolerance / (8 * errors.mean), epsilon_of(problem_.dtype));
      if (!corrections.make_progress(start, errors.mean, is_acceptable) || !can_go_on) {
        if (is_acceptable) return ended(report, Outcome::converged);
        if (can_go_on) return ended(report, Outcome::stagnation);
      }
    }
    if (report.outcome != Outcome::converged) return report;
    if (!std::isfinite(before)) return ended(report, Outcome::breakdown);
    if (report.iterations >= limit) return ended(report, Outcome::iteration_limit);

    if (corrects) runner_.restart_rate(report);
    // A residual of norm 1 keeps dot products within range.
    r = r / (start * scale);
    const Status status =
        runner_.run(reduction, lesser(limit - report.iterations, runner_.longest_run()), start, report);
    corrections.was_cut_short = status == Status::at_limit;
    AnyVector& next = runner_.krylov->x = x + start * scale * runner_.krylov->x;
    const double after = inner.norm(r = b - a * next) / scale;
    const bool is_usable = std::isfinite(after) && std::isfinite(inner.norm(next)) &&
                           (status != Status::broke_down || after < before);
    const bool has_converged = is_usable && status == Status::converged;
    last_run_size_ = has_converged && !corrects ? start * scale : 0;
    // GMRES may reach its restart without converging. A whole run without progress then suggests that
    // rounding is the limit.
    const bool is_stuck =
        is_usable && status == Status::at_limit && after > before * 0.9999 && report.iterations < limit;
    if ((has_converged || is_stuck) && after > enough && after > before / 2 && goal.yields_to_rounding &&
        is_at_rounding(next, x, b, tolerance * scale))
      enough = 4 * after;
    // MINRES leaves rounding that grows with the condition number squared, which may exceed b. It is rough,
    // so a second run removes it.
    const bool may_recover = is_first_run && has_converged;
    if (is_usable) {
      x = next;
      report.residual = after;
    } else if (corrects) {
      r = b - a * x;
    }
    if (status == Status::running) {
      report.outcome = runner_.why_stopped();
    } else if (!is_usable || (status == Status::broke_down && after > before / 2)) {
      report.outcome = Outcome::breakdown;
    } else if (!corrects && !may_recover && after > enough &&
               after > before * (has_converged ? 0.9 : 0.9999) && report.iterations < limit) {
      report.outcome = Outcome::stagnation;
    }
  }
}

/// Whether the residual exceeds `bound` only in rows where rounding explains it, and the run from `last` to
/// x hardly changed the answer.
bool ResidualRestarts::is_at_rounding(const AnyVector& x, const AnyVector& last, const AnyVector& b,
                                      double bound) {
  if (!(relative_change(*problem_.inner, x - last, x) <= most_rounding_error)) return false;
  AnyVector rest = vector_of(runner_.krylov->r, problem_.matrix->rows);
  BackwardError::keep_unsolved(rest, backward_error_.measure(x, b, rest, BackwardError::Floor::none),
                               8 * epsilon_of(problem_.dtype));
  return problem_.inner->norm(rest) <= bound;
}

}  // namespace lacuna::detail
