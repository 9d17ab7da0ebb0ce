#include "solve/krylov/runner.hpp"

#include "base/watcher.hpp"

namespace lacuna::detail {

bool KrylovRunner::has_one_kernel() const {
  const SparsePtr& matrix = problem_.matrix->matrix;
  const OperatorPtr& given = problem_.preconditioner;
  const bool is_diagonal = !given || (given->matrix && given->matrix->pattern->is_diagonal);
  return matrix && is_diagonal && !krylov->restart() && !current_device().info().prefers_vendor &&
         problem_.inner->is_local() && resident_lanes(current_device(), matrix->pattern);
}

/// Between two stretches the host waits, which takes about as long as a small iteration. It has to look now
/// and then, to give up in time and to let the user interrupt. `done` counts from the start of the rate.
Index KrylovRunner::next_stretch(Index done, double goal) const {
  constexpr Index few = 10;
  if (options_.callback || !current_device().is_cuda() || !replays()) return 1;
  if (krylov->restart()) {
    // Such a method takes all steps of a stretch, even after it has converged.
    const double remaining = rate_.iterations_to(goal);
    return !has_costly_steps()
               ? few
               : static_cast<Index>(std::isfinite(remaining) ? std::clamp<double>(0.7 * remaining, 1, few)
                                                             : 3);
  }
  const Index most = has_costly_steps() ? 32 : has_one_kernel() ? Stepper::most_at_once : 256;
  return lesser(most, std::max({stall_limit_.least_iterations - done, done / 8, few}));
}

Status KrylovRunner::run(double tolerance, Index limit, double start, SolveReport& report) {
  // Our own product with a matrix has nothing left to build, so one use of the preconditioner does for a
  // plain step, and CG's start has one. That saves a solve with multigrid about 1 ms on an H100.
  if (!stepper_.is_warm() && problem_.matrix->matrix && !current_device().info().prefers_vendor) {
    if (problem_.preconditioner && !krylov->preconditioned_residual())
      krylov->x = problem_.preconditioner * krylov->r;
    stepper_.assume_warm();
  }
  if (!stepper_.is_warm()) {
    const AnyVector right = vector_of(krylov->r, krylov->r.rows());
    take_plain_step();
    krylov->r = right;
  }
  krylov->x = 0;
  krylov->start();
  has_given_up_ = false;
  rate_.note(report.iterations - rate_start_, start);
  Status status = Status::running;
  Index done = 0;
  for (bool goes_on = true; goes_on;) {
    const Index count =
        lesser(next_stretch(report.iterations - rate_start_, tolerance * start), limit - done);
    const auto [residuals, broke_down] = stepper_.advance(done, count, tolerance);
    done += std::ssize(residuals);
    for (const double residual : residuals) {
      report.history.push_back(residual * start);
      rate_.note(++report.iterations - rate_start_, residual * start);
    }
    const double residual = residuals.empty() ? 1 : residuals.back();
    status = broke_down              ? Status::broke_down
             : residual <= tolerance ? Status::converged
             : done >= limit         ? Status::at_limit
                                     : Status::running;
    Watcher::tell(report.iterations, residual * start);
    const bool is_stopped =
        options_.callback && !residuals.empty() && !options_.callback({report.iterations, residual * start});
    has_given_up_ = (status == Status::running || status == Status::at_limit) &&
                    report.iterations - rate_start_ >= stall_limit_.least_iterations &&
                    rate_.iterations_to(tolerance * start) > stall_limit_.most_remaining;
    // Where a singular system has no solution, the residual can grow until it means nothing.
    const auto means_nothing = [&](double size) { return size * epsilon_of(problem_.dtype) > 1; };
    if (status != Status::converged && std::ranges::any_of(residuals, means_nothing) &&
        coverage_of(problem_.preconditioner) == Coverage::all_but_null_space)
      has_given_up_ = true;
    goes_on = status == Status::running && !is_stopped && !has_given_up_;
    if (is_stopped || has_given_up_) status = Status::running;
  }
  krylov->finish(done);
  return status;
}

void KrylovRunner::warm_up() {
  if (stepper_.is_warm()) return;
  krylov->r = 1 / std::sqrt(static_cast<double>(problem_.total_size()));
  take_plain_step();
  krylov->finish(1);
}

/// Its sums round unlike those of the recorded steps. So it is thrown away, and each solve has the same bits.
void KrylovRunner::take_plain_step() {
  krylov->x = 0;
  krylov->start();
  stepper_.warm_up();
}

AnyScalar KrylovRunner::enqueue(const AnyExpression& tolerance, const AnyExpression& limit,
                                const AnyExpression& residual) {
  krylov->x = 0;
  krylov->start();
  const Index most = krylov->restart().value_or(1);
  AnyScalar left = stepper_.enqueue(limit, most, tolerance, residual);
  krylov->finish(most);
  return left;
}

Outcome KrylovRunner::solve_correction(AnyVector& d, const AnyVector& right, double reduction, double scale,
                                       Index limit, SolveReport& report) {
  const InnerProduct& inner = *problem_.inner;
  AnyVector& r = krylov->r;
  double size = inner.norm(r = right);
  const double goal = reduction * size;
  restart_rate(report);
  for (d = 0; report.iterations < limit;) {
    r = r / size;
    const Status status =
        run(goal / size, lesser(limit - report.iterations, longest_run()), size / scale, report);
    if (status == Status::running) return why_stopped();
    if (status == Status::broke_down) return Outcome::breakdown;
    d += size * krylov->x;
    if (!std::isfinite(inner.norm(d))) return Outcome::breakdown;
    if (status == Status::converged) return Outcome::converged;
    const double last = std::exchange(size, inner.norm(r = right - problem_.matrix * d));
    if (size <= goal) return Outcome::converged;
    if (!(size < 0.9999 * last)) return Outcome::stagnation;
  }
  return Outcome::iteration_limit;
}

}  // namespace lacuna::detail
