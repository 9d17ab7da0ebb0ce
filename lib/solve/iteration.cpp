// Runs a Krylov method: in batches that are replayed as graphs, and anew from the true residual until that is
// small.
#include <map>

#include "base/message.hpp"
#include "solve/krylov.hpp"
#include "solve/strategy.hpp"
#include "solve/verdict.hpp"

namespace lacuna::detail {
namespace {

/// A look at the device takes about as long as a small iteration, and on average half a batch is wasted at
/// the end.
constexpr Index batch_size = 10;

/// Once the residual is small as a whole, the rows that it hid are corrected, the largest first. So a
/// correction gains if their residual shrinks, though the mean error may not.
struct Corrections {
  double least_residual = HUGE_VAL;
  double least_error = HUGE_VAL;
  bool was_cut_short = false;  // By a restart.

  bool have_begun() const { return least_error < HUGE_VAL; }

  /// With an answer that `would_do`, only a smaller error is worth more work.
  bool are_gaining(double residual, double error, bool would_do) {
    const double enough = was_cut_short ? 0.99 : 0.5;
    const bool gains = error < enough * least_error || (!would_do && residual < enough * least_residual);
    least_residual = lesser(least_residual, residual);
    least_error = lesser(least_error, error);
    return gains && residual > 0;
  }
};

class Iteration final : public Strategy {
 public:
  Iteration(const MethodChoice& method, const KrylovProblem& problem)
      : options_(method.options),
        problem_(problem),
        krylov_(method.make_krylov(problem, method.options)),
        history_(current_device().array<double>(Control::history_size)),
        name_(method.name),
        verdict_(problem.matrix->matrix, problem.matrix, problem.inner) {}

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    const AnyExpression a = problem_.matrix;
    const InnerProduct& inner = *problem_.inner;
    AnyVector& r = krylov_->r;
    const double scale = inner.norm(b);
    const double tolerance =
        greater(options_.rtol.value_or(default_tolerance(problem_.dtype)), options_.atol / scale);
    const Index limit = options_.max_iterations.value_or(greater<Index>(1000, 10 * problem_.total_size()));
    SolveReport report{name_};
    report.history.push_back(report.residual = inner.norm(r = b - a * x) / scale);
    const double row_tolerance = greater(tolerance, 4 * epsilon_of(problem_.dtype));
    Corrections corrections;
    for (;;) {
      const double before = report.residual;
      const bool can_go_on = report.outcome == Outcome::converged && report.iterations < limit;
      // What the next run works on, and by how much it is to shrink that.
      double start = before;
      double reduction = tolerance / before;
      const bool corrects = before <= tolerance;
      if (corrects) {
        const Verdict::Errors errors = verdict_.measure(x, b, r, Verdict::Floor::where_known);
        if (errors.mean <= (corrections.have_begun() ? row_tolerance : Verdict::lenient(row_tolerance)))
          return ended(report, Outcome::converged);
        const bool would_do = verdict_.measure(x, b, r, Verdict::Floor::where_needed).mean <= row_tolerance;
        Verdict::keep_unsolved(r, errors, row_tolerance / 4);
        start = inner.norm(r) / scale;
        reduction = row_tolerance / (8 * errors.mean);
        if (!corrections.are_gaining(start, errors.mean, would_do) || !can_go_on) {
          if (would_do) return ended(report, Outcome::converged);
          if (can_go_on) return ended(report, Outcome::stagnation);
        }
      }
      if (report.outcome != Outcome::converged) return report;
      if (!std::isfinite(before)) return ended(report, Outcome::breakdown);
      if (report.iterations >= limit) return ended(report, Outcome::iteration_limit);

      // A residual of norm 1 keeps dot products within range.
      r = r / (start * scale);
      const Status status =
          run(reduction, lesser(limit - report.iterations, krylov_->longest_run()), start, report);
      corrections.was_cut_short = status == Status::at_limit;
      AnyVector& next = krylov_->x = x + start * scale * krylov_->x;
      const double after = inner.norm(r = b - a * next) / scale;
      const bool is_usable = std::isfinite(after) && std::isfinite(inner.norm(next)) &&
                             (status != Status::broke_down || after < before);
      if (is_usable) {
        x = next;
        report.residual = after;
      } else if (corrects) {
        r = b - a * x;
      }
      if (status == Status::running) {
        report.outcome = Outcome::stopped;
      } else if (!is_usable || (status == Status::broke_down && after > before / 2)) {
        report.outcome = Outcome::breakdown;
      } else if (!corrects && after > before * (status == Status::converged ? 0.9 : 0.9999) &&
                 report.iterations < limit) {
        report.outcome = Outcome::stagnation;
      }
    }
  }

  /// The preconditioner goes first, since only it can refuse.
  bool refresh(const SparsePtr& values) override {
    verdict_.values_changed();
    return problem_.matrix->matrix &&
           (!problem_.preconditioner || problem_.preconditioner->refresh(values)) &&
           problem_.matrix->refresh(values);
  }

  std::string describe() const override {
    const char* how = options_.callback           ? "waiting for the callback after each iteration"
                      : krylov_->has_one_kernel() ? "as one kernel, since the system is small"
                      : replays()                 ? "with iterations replayed as a graph"
                                                  : "one statement at a time";
    return text(
        name_, " on ", current_device().info().name, ", ", how, ". It multiplies by ",
        problem_.matrix->describe(),
        problem_.preconditioner ? ", and is preconditioned by " + problem_.preconditioner->describe() : "",
        ".");
  }

 private:
  static SolveReport ended(SolveReport& report, Outcome outcome) {
    report.outcome = outcome;
    return std::move(report);
  }

  bool replays() const {
    return problem_.inner->is_local() && problem_.matrix->can_be_captured &&
           (!problem_.preconditioner || problem_.preconditioner->can_be_captured);
  }

  /// `start` is the relative size of the residual that it works on. The status is still `running` if the
  /// callback stopped it.
  Status run(double tolerance, Index limit, double start, SolveReport& report) {
    Device& device = current_device();
    Control control{Status::running, problem_.dtype, 0, limit, tolerance, 1, history_.data()};
    krylov_->x = 0;
    krylov_->start(control);
    // The CPU has nothing to wait for, and an operator that may wait costs more than a look.
    const Index batch = options_.callback || !device.is_cuda() || !replays() ? 1 : batch_size;
    Index saved = 0;
    for (bool goes_on = true; goes_on;) {
      const bool is_whole = krylov_->has_one_kernel() && !options_.callback;
      if (is_whole) {
        krylov_->iterate_in_one_kernel();
      } else {
        iterate(control.iterations % krylov_->period(), lesser(batch, limit - control.iterations));
      }
      const Index before = control.iterations;
      control = device.read(krylov_->control());
      const bool is_stopped =
          options_.callback && control.iterations > before &&
          !options_.callback({report.iterations + control.iterations, control.residual * start});
      goes_on = control.is_running() && !is_stopped;
      if (is_stopped) control.status = Status::running;
      if (!goes_on || is_whole || control.iterations + batch > saved + Control::history_size)
        save_history(saved, control.iterations, start, report);
    }
    krylov_->finish(control.iterations);
    report.iterations += control.iterations;
    return control.status;
  }

  /// Statements run once before they are captured, and are captured only when they come round again.
  void iterate(Index first, Index count) {
    const auto statements = [&] {
      for (Index number = first; number < first + count; ++number) krylov_->iterate(number);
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

  void save_history(Index& saved, Index end, double start, SolveReport& report) const {
    while (saved < end) {
      const Index place = saved % Control::history_size;
      std::vector<double> part(static_cast<std::size_t>(lesser(end - saved, Control::history_size - place)));
      current_device().transfer(part.data(), history_.data() + place,
                                std::ssize(part) * Index{sizeof(double)});
      for (const double norm : part) report.history.push_back(norm * start);
      saved += std::ssize(part);
    }
  }

  IterationOptions options_;
  KrylovProblem problem_;
  std::unique_ptr<Krylov> krylov_;
  Array<double> history_;
  std::string name_;
  Verdict verdict_;
  std::map<std::pair<Index, Index>, std::unique_ptr<Recording>> graphs_;
};

}  // namespace

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem) {
  return std::make_unique<Iteration>(method, problem);
}

}  // namespace lacuna::detail
