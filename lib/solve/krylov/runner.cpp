#include "solve/krylov/runner.hpp"

#include "base/watcher.hpp"

namespace lacuna::detail {
namespace {

/// Reading the status from the device takes about as long as a small iteration, so it is read once for each
/// batch. On average, half of the last batch is wasted.
constexpr Index batch_size = 10;

}  // namespace

Status KrylovRunner::run(double tolerance, Index limit, double start, SolveReport& report) {
  Device& device = current_device();
  Control control{Status::running, problem_.dtype, 0, limit, tolerance, 1, history_.data()};
  krylov->x = 0;
  krylov->start(control);
  // Batches save nothing on the CPU, or with an operator that waits anyway.
  const Index batch = options_.callback || !device.is_cuda() || !replays() ? 1 : batch_size;
  Index saved = 0;
  has_given_up_ = false;
  rate_.note(report.iterations - rate_start_, start);
  for (bool goes_on = true; goes_on;) {
    const bool is_whole = krylov->has_one_kernel() && !options_.callback;
    if (is_whole) {
      krylov->iterate_in_one_kernel();
    } else if (has_costly_steps()) {
      // A wasted iteration costs more than many reads of the status, so it runs only as many as it will
      // surely need.
      const double remaining = rate_.iterations_to(tolerance * start);
      const auto sure =
          static_cast<Index>(std::isfinite(remaining) ? std::clamp(0.7 * remaining, 1.0, 1e3) : 3);
      for (Index k = 0; k < std::min({sure, batch, limit - control.iterations}); ++k)
        iterate((control.iterations + k) % krylov->period(), 1);
    } else {
      iterate(control.iterations % krylov->period(), lesser(batch, limit - control.iterations));
    }
    const Index before = control.iterations;
    control = device.read(krylov->control());
    Watcher::tell(report.iterations + control.iterations, control.residual * start);
    const bool is_stopped =
        options_.callback && control.iterations > before &&
        !options_.callback({report.iterations + control.iterations, control.residual * start});
    rate_.note(report.iterations + control.iterations - rate_start_, control.residual * start);
    has_given_up_ = (control.is_running() || control.status == Status::at_limit) &&
                    report.iterations + control.iterations - rate_start_ >= stall_limit_.least_iterations &&
                    rate_.iterations_to(tolerance * start) > stall_limit_.most_remaining;
    // Where a singular system has no solution, the residual can grow until it means nothing.
    if (control.is_running() && control.residual * epsilon_of(problem_.dtype) > 1 &&
        coverage_of(problem_.preconditioner) == Coverage::all_but_null_space)
      has_given_up_ = true;
    goes_on = control.is_running() && !is_stopped && !has_given_up_;
    if (is_stopped || has_given_up_) control.status = Status::running;
    if (!goes_on || is_whole || control.iterations + batch > saved + Control::history_size)
      save_history(saved, control.iterations, start, report);
  }
  krylov->finish(control.iterations);
  report.iterations += control.iterations;
  return control.status;
}

void KrylovRunner::iterate(Index first, Index count) {
  const auto statements = [&] {
    for (Index number = first; number < first + count; ++number) krylov->iterate(number);
  };
  const auto [entry, is_new] = graphs_.try_emplace({first, count});
  std::unique_ptr<Recording>& graph = entry->second;
  if (is_new || !replays()) {
    try {
      return statements();
    } catch (...) {
      graphs_.erase(entry);
      throw;
    }
  }
  try {
    // The solver keeps the context, and all that the statements use.
    if (!graph || graph->is_stale())
      graph = std::make_unique<Recording>(current_device(), nullptr, statements, CaptureKind::internal);
  } catch (const DeviceError&) {
    // Another thread can ruin a capture, by waiting for the whole GPU. Any other cause will show again.
    graph.reset();
    return statements();
  }
  graph->replay();
}

void KrylovRunner::save_history(Index& saved, Index end, double start, SolveReport& report) const {
  while (saved < end) {
    const Index place = saved % Control::history_size;
    std::vector<double> part(static_cast<std::size_t>(lesser(end - saved, Control::history_size - place)));
    current_device().transfer(part.data(), history_.data() + place, std::ssize(part) * Index{sizeof(double)});
    for (const double norm : part) report.history.push_back(norm * start);
    saved += std::ssize(part);
  }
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
        run(goal / size, lesser(limit - report.iterations, krylov->longest_run()), size / scale, report);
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
