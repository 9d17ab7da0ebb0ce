// Runs a Krylov method: in batches that are replayed as graphs, and anew from the true residual until that is
// small.
#include <map>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "solve/iterated_operator.hpp"
#include "solve/krylov.hpp"
#include "solve/scaling.hpp"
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
  Iteration(const MethodChoice& method, const KrylovProblem& problem, const Patience& patience)
      : method_(method),
        options_(method_.options),
        patience_(patience),
        problem_(problem),
        krylov_(method.make_krylov(problem, method.options)),
        history_(current_device().array<double>(Control::history_size)),

        verdict_(problem.matrix->matrix, problem.matrix, problem.inner) {
    if (problem.has_even_columns) verdict_.assume_even_columns();
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    const AnyExpression a = problem_.matrix;
    const InnerProduct& inner = *problem_.inner;
    AnyVector& r = krylov_->r;
    const double scale = inner.norm(b);
    const double tolerance =
        greater(options_.rtol.value_or(default_tolerance(problem_.dtype)), options_.atol / scale);
    const Index limit = iteration_limit();
    SolveReport report{method_.name};
    report.history.push_back(report.residual = inner.norm(r = b - a * x) / scale);
    const double row_tolerance = greater(tolerance, 4 * epsilon_of(problem_.dtype));
    Corrections corrections;
    pace_ = {};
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

      if (corrects) pace_ = {};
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
        report.outcome = has_given_up_ ? Outcome::stagnation : Outcome::stopped;
      } else if (!is_usable || (status == Status::broke_down && after > before / 2)) {
        report.outcome = Outcome::breakdown;
      } else if (!corrects && after > before * (status == Status::converged ? 0.9 : 0.9999) &&
                 report.iterations < limit) {
        report.outcome = Outcome::stagnation;
      }
    }
  }

  /// The columns, each of norm 1, are one long vector to the method, and a block to the matrix.
  std::optional<SolveReport> solve_together(const DensePtr& b, const DensePtr& x) override {
    if (!prepare_together(b->cols)) return std::nullopt;
    const auto count = static_cast<double>(b->cols);
    std::vector<double> norms(b->cols);
    for (Index j = 0; j < b->cols; ++j) norms[j] = norm_of(AnyVector(dense_part(*b, all, j)));
    if (!std::ranges::all_of(norms, [](double norm) { return std::isnormal(norm); })) return std::nullopt;
    const AnyVector sizes = unset_doubles(b->cols);
    current_device().transfer(doubles_of(sizes), norms.data(), b->cols * Index{sizeof(double)});
    const auto columns_times = [&](const DensePtr& block, const AnyExpression& factors) {
      return as_block(block) * formed(as_diagonal(factors), problem_.dtype);
    };
    Krylov& krylov = *together_->krylov_;
    assign_to(reshaped(*krylov.r.state(), b->cols), columns_times(b, 1 / std::sqrt(count) / sizes));
    SolveReport report{method_.name, Outcome::converged, 0, 0, {1}};
    together_->pace_ = {};
    const double tolerance = greater(options_.rtol.value_or(default_tolerance(problem_.dtype)),
                                     options_.atol / std::ranges::max(norms));
    solves_together_ =
        together_->run(tolerance / std::sqrt(count), iteration_limit(), 1, report) == Status::converged;
    if (!solves_together_) return together_.reset(), std::nullopt;
    assign_to(x, columns_times(reshaped(*krylov.x.state(), b->cols), std::sqrt(count) * sizes));
    return report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    const SparsePtr& entries = problem_.matrix->matrix;
    const bool needs_symmetry = method_.make_krylov == state_of(cg()).make_krylov ||
                                method_.make_krylov == state_of(minres()).make_krylov;
    if (entries ? is_hermitian(entries) : needs_symmetry) return nullptr;
    KrylovProblem problem{problem_.dtype, adjoint_operator(problem_.matrix), nullptr, problem_.inner};
    if (const OperatorPtr& given = problem_.preconditioner) {
      problem.preconditioner = !given->has_adjoint && kind.needs_entries ? kind.build(problem.matrix->matrix)
                                                                         : adjoint_operator(given);
    }
    return std::make_unique<Iteration>(method_, problem, patience_);
  }

  double log_determinant() override {
    fail<Error>("log_determinant: ", method_.name,
                " has no factors; make the solver with lu(), ldlt() or cholesky()");
  }

  /// The preconditioner goes first, since only it can refuse.
  bool refresh(const SparsePtr& values) override {
    together_.reset();
    solves_together_ = true;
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
    std::string sentences = text(
        method_.name, " on ", current_device().info().name, ", ", how, ". It multiplies by ",
        problem_.matrix->describe(),
        problem_.preconditioner ? ", and is preconditioned by " + problem_.preconditioner->describe() : "");
    // A table needs no full stop.
    return sentences.find('\n') == std::string::npos ? sentences + "." : sentences;
  }

 private:
  static SolveReport ended(SolveReport& report, Outcome outcome) {
    report.outcome = outcome;
    return std::move(report);
  }

  Index iteration_limit() const {
    return options_.max_iterations.value_or(greater<Index>(1000, 10 * problem_.total_size()));
  }

  bool has_costly_steps() const {
    return dynamic_cast<const IteratedOperator*>(problem_.preconditioner.get()) != nullptr;
  }

  /// It pays where matrices are most of what an iteration reads. GMRES would need too much memory.
  bool prepare_together(Index columns) {
    constexpr Index long_row = 20;
    if (together_ && together_->problem_.matrix->rows == columns * problem_.matrix->rows) return true;
    const SparsePtr& matrix = problem_.matrix->matrix;
    if (!solves_together_ || !matrix || !replays() || options_.callback || iteration_limit() == 0 ||
        krylov_->period() > 1 || krylov_->has_one_kernel() ||
        (!has_costly_steps() && matrix->values->rows < long_row * matrix->rows))
      return false;
    together_.reset();
    try {
      const OperatorPtr& single = problem_.preconditioner;
      const OperatorPtr preconditioner = single ? operator_for_columns(single, columns) : nullptr;
      if (single && !preconditioner) return false;
      together_ = std::make_unique<Iteration>(
          method_,
          KrylovProblem{problem_.dtype, operator_for_columns(problem_.matrix, columns), preconditioner},
          patience_);
    } catch (const OutOfMemory&) {
      solves_together_ = false;
    }
    return solves_together_;
  }

  bool replays() const {
    return problem_.inner->is_local() && problem_.matrix->can_be_captured &&
           (!problem_.preconditioner || problem_.preconditioner->can_be_captured);
  }

  /// `start` is the relative size of the residual that it works on. The status is still `running` if the
  /// callback stopped it, or it gave up.
  Status run(double tolerance, Index limit, double start, SolveReport& report) {
    Device& device = current_device();
    Control control{Status::running, problem_.dtype, 0, limit, tolerance, 1, history_.data()};
    krylov_->x = 0;
    krylov_->start(control);
    // The CPU has nothing to wait for, and an operator that may wait costs more than a look.
    const Index batch = options_.callback || !device.is_cuda() || !replays() ? 1 : batch_size;
    Index saved = 0;
    has_given_up_ = false;
    pace_.note(report.iterations, start);
    for (bool goes_on = true; goes_on;) {
      const bool is_whole = krylov_->has_one_kernel() && !options_.callback;
      if (is_whole) {
        krylov_->iterate_in_one_kernel();
      } else if (has_costly_steps()) {
        // A wasted iteration costs more than many looks, so it goes only as far as it will surely need to.
        const double remaining = pace_.iterations_to(tolerance * start);
        const auto sure =
            static_cast<Index>(std::isfinite(remaining) ? std::clamp(0.7 * remaining, 1.0, 1e3) : 3);
        for (Index k = 0; k < std::min({sure, batch, limit - control.iterations}); ++k)
          iterate((control.iterations + k) % krylov_->period(), 1);
      } else {
        iterate(control.iterations % krylov_->period(), lesser(batch, limit - control.iterations));
      }
      const Index before = control.iterations;
      control = device.read(krylov_->control());
      Watcher::tell(report.iterations + control.iterations, control.residual * start);
      const bool is_stopped =
          options_.callback && control.iterations > before &&
          !options_.callback({report.iterations + control.iterations, control.residual * start});
      pace_.note(report.iterations + control.iterations, control.residual * start);
      has_given_up_ = (control.is_running() || control.status == Status::at_limit) &&
                      report.iterations + control.iterations >= patience_.least_iterations &&
                      pace_.iterations_to(tolerance * start) > patience_.most_remaining;
      goes_on = control.is_running() && !is_stopped && !has_given_up_;
      if (is_stopped || has_given_up_) control.status = Status::running;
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

  MethodChoice method_;
  const IterationOptions& options_;
  Patience patience_;
  Pace pace_;
  bool has_given_up_ = false;
  std::unique_ptr<Iteration> together_;  // For the last number of columns that were solved at once.
  bool solves_together_ = true;
  KrylovProblem problem_;
  std::unique_ptr<Krylov> krylov_;
  Array<double> history_;

  Verdict verdict_;
  std::map<std::pair<Index, Index>, std::unique_ptr<Recording>> graphs_;
};

}  // namespace

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem,
                               const Patience& patience) {
  return std::make_unique<Iteration>(method, problem, patience);
}

}  // namespace lacuna::detail
