// Solves by a Krylov method: first to a small backward error, and then to a small forward error.
#include "solve/krylov/iteration.hpp"

#include "base/message.hpp"
#include "solve/krylov/equilibrated_rows.hpp"
#include "solve/krylov/forward_error.hpp"
#include "solve/krylov/joint_columns.hpp"
#include "solve/krylov/recorded_solve.hpp"
#include "solve/krylov/residual_restarts.hpp"
#include "solve/system/contrast.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {
namespace {

class Iteration final : public Strategy {
 public:
  Iteration(const MethodChoice& method, const KrylovProblem& problem, const StallLimit& stall_limit)
      : method_(method),
        options_(method_.options),
        stall_limit_(stall_limit),
        problem_(problem),
        runner_(problem_, method_, stall_limit),
        backward_error_(problem.matrix, problem.inner) {
    if (problem.has_even_columns) backward_error_.assume_even_columns();
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    const Turn turn = turn_in_preconditioner();
    const double scale = problem_.inner->norm(b);
    const double tolerance =
        greater(options_.rtol.value_or(default_tolerance(problem_.dtype)), options_.atol / scale);
    const bool was_estimated =
        std::exchange(estimated_columns_, greater<Index>(estimated_columns_ - 1, 0)) > 0;
    SolveReport report = reduce_residual(x, b, scale, tolerance, {method_.descriptor->name});
    needs_retry_ = needs_retry_.value_or(false);
    if (report.outcome == Outcome::stagnation || report.outcome == Outcome::breakdown)
      retry_with_equilibrated_rows(x, b, scale, tolerance, report);
    if (report.outcome == Outcome::breakdown && runner_.krylov->avoid_breakdown())
      report = reduce_residual(x, b, scale, tolerance, report);
    if (!report.converged()) return report;
    reduce_error(x, b, scale, tolerance, was_estimated && report.iterations == 0, report);
    if (report.outcome == Outcome::stagnation) refine_with_equilibrated_rows(x, b, scale, tolerance, report);
    return report;
  }

  std::optional<SolveReport> iterate_columns(const DensePtr& b, const DensePtr& x) override {
    const Turn turn = turn_in_preconditioner();
    if (!prepare_together(b->cols)) return std::nullopt;
    std::vector<double> norms(b->cols);
    for (Index j = 0; j < b->cols; ++j) norms[j] = norm_of(AnyVector(dense_part(*b, all, j)));
    if (!std::ranges::all_of(norms, [](double norm) { return std::isnormal(norm); })) return std::nullopt;
    const auto solved = together_->solve(b, norms, x, iteration_limit());
    solves_together_ = solved.has_value();
    if (!solved) return together_.reset(), std::nullopt;
    estimated_columns_ = solved->has_small_error ? b->cols : 0;
    return solved->report;
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    const SystemPtr& system = problem_.matrix->system;
    if (system ? system->is_hermitian() : method_.descriptor->needs_symmetry) return nullptr;
    KrylovProblem problem{problem_.dtype, adjoint_operator(problem_.matrix),
                          nullptr,        problem_.inner,
                          false,          problem_.assurance};
    if (const OperatorPtr& given = problem_.preconditioner) {
      problem.preconditioner = !given->has_adjoint && kind.needs_entries ? kind.build(problem.matrix->system)
                                                                         : adjoint_operator(given);
    }
    return std::make_unique<Iteration>(method_, problem, stall_limit_);
  }

  bool can_be_recorded() const override {
    return runner_.replays() && problem_.matrix->system && !options_.callback;
  }

  /// Until it has solved something, it can't tell whether it will need a second try.
  bool has_needed_host() const override { return needs_retry_.value_or(!method_.descriptor->needs_symmetry); }

  AnyScalar record(AnyVector& x, const AnyVector& b) override {
    const Turn turn = turn_in_preconditioner();
    Recording& capture = *current_device().recording();
    RecordedChecks checks{};
    Recording::aside([&] {
      checks = recorded_checks();
      runner_.warm_up();
    });
    capture.require([this, checks] { return recorded_checks() == checks; },
                    "a Solver was updated with a matrix whose answers need other checks");
    return record_solve(problem_, runner_, backward_error_, checks, x, b);
  }

  double log_determinant() override {
    fail<Error>("log_determinant: ", method_.descriptor->name,
                " has no factors; make the solver with lu(), ldlt() or cholesky()");
  }

  /// The preconditioner goes first, since only it can refuse.
  bool refresh(const SystemPtr& values) override {
    together_.reset();
    solves_together_ = true;
    backward_error_.values_changed();
    may_hide_errors_.reset();
    return problem_.matrix->system && (!problem_.preconditioner || refresh_preconditioner(values)) &&
           problem_.matrix->refresh(values);
  }

  std::string describe() const override {
    const char* how = options_.callback          ? "waiting for the callback after each iteration"
                      : runner_.has_one_kernel() ? "as one kernel, since the system is small"
                      : runner_.replays()        ? "with its fused iteration as a loop on the device"
                                                 : "with its fused iteration run from the host";
    std::string sentences = text(
        method_.descriptor->name, " on ", current_device().info().name, ", ", how, ". It multiplies by ",
        problem_.matrix->describe(),
        problem_.preconditioner ? ", and is preconditioned by " + problem_.preconditioner->describe() : "");
    // A table needs no full stop.
    return sentences.find('\n') == std::string::npos ? sentences + "." : sentences;
  }

 private:
  /// Other solvers may share it. One from another context takes turns in each product.
  Turn turn_in_preconditioner() const {
    const WorkspaceMutex& workspace = abilities_of(problem_.preconditioner).workspace;
    if (!workspace) return {};
    const BufferPtr& home = problem_.preconditioner->home;
    return !home || &home->device() == &current_device() ? take_turn(workspace) : Turn();
  }

  /// Each process may have a block of its own. If any refuses, the others go back to the old values.
  bool refresh_preconditioner(const SystemPtr& values) {
    bool has_changed = false;
    const auto restore = [&] {
      if (has_changed && !abilities_of(problem_.preconditioner).spans_processes)
        problem_.preconditioner->refresh(problem_.matrix->system);
    };
    try {
      values->together([&] { has_changed = problem_.preconditioner->refresh(values); });
    } catch (const Error&) {
      restore();
      throw;
    }
    if (!problem_.inner->holds_anywhere(!has_changed)) return true;
    restore();
    return false;
  }

  std::optional<EquilibratedProblem> problem_to_retry() {
    // solve(A, b) has better methods to go on to.
    if (method_.descriptor->needs_symmetry || is_automatic()) return std::nullopt;
    auto scaled = with_equilibrated_rows(problem_);
    if (scaled) needs_retry_ = true;
    return scaled;
  }

  /// The rounding in a penalty's row may hide every other row from the corrections.
  void refine_with_equilibrated_rows(AnyVector& x, const AnyVector& b, double scale, double tolerance,
                                     SolveReport& report) {
    const auto scaled = may_hide_errors_.value_or(false) ? problem_to_retry() : std::nullopt;
    if (!scaled) return;
    Iteration even(method_, scaled->problem, stall_limit_);
    even.may_hide_errors_ = true;
    const AnyVector even_b = unset_vector(problem_.dtype, problem_.matrix->rows) = b / scaled->row_norms;
    report.outcome = Outcome::converged;
    even.reduce_error(x, even_b, problem_.inner->norm(even_b), tolerance, false, report);
    report.residual = problem_.inner->norm(b - problem_.matrix * x) / scale;
  }

  void retry_with_equilibrated_rows(AnyVector& x, const AnyVector& b, double scale, double tolerance,
                                    SolveReport& report) {
    const auto scaled = problem_to_retry();
    if (!scaled) return;
    Iteration even(method_, scaled->problem, stall_limit_);
    const AnyVector even_b = unset_vector(problem_.dtype, problem_.matrix->rows) = b / scaled->row_norms;
    AnyVector y(problem_.dtype, problem_.matrix->rows);
    SolveReport next = even.reduce_residual(y, even_b, problem_.inner->norm(even_b), tolerance, report);
    if (next.converged()) next = reduce_residual(y, b, scale, tolerance, next);
    if (next.converged()) {
      x = y;
    } else {
      next.residual = report.residual;
    }
    report = std::move(next);
  }

  SolveReport reduce_residual(AnyVector& x, const AnyVector& b, double scale, double tolerance,
                              const SolveReport& report) {
    const ResidualGoal goal{scale, tolerance, iteration_limit(), !options_.rtol || is_automatic()};
    return restarts_.reduce(x, b, goal, report);
  }

  /// A tolerance that the user gave is for the residual, as in other libraries. Without one, the error
  /// counts.
  bool needs_refinement(Coverage coverage) {
    const bool has_cycle = coverage == Coverage::all_errors;
    const Refinement refinement = problem_.assurance.refinement;
    if (is_automatic())
      return refinement == Refinement::always || (refinement == Refinement::unless_estimated && !has_cycle);
    if (options_.rtol || options_.atol > 0) return false;
    if (!may_hide_errors_) may_hide_errors_ = may_hide_errors(problem_.matrix, *problem_.inner, coverage);
    return *may_hide_errors_;
  }

  /// Goes on from a small residual to a small error, as far as that can be known.
  void reduce_error(AnyVector& x, const AnyVector& b, double scale, double tolerance, bool was_estimated,
                    SolveReport& report) {
    const Coverage coverage = coverage_of(problem_.preconditioner);
    const bool refines = needs_refinement(coverage);
    if (!refines && problem_.assurance.gain == 0) {
      if (coverage != Coverage::all_errors || was_estimated) return;
      const double run_size = restarts_.last_run_size();
      const auto z = run_size > 0 ? runner_.krylov->preconditioned_residual() : std::nullopt;
      if (z && run_size * (z->factor * relative_change(*problem_.inner, z->vector, x)) <=
                   ForwardError::goal_for(tolerance))
        return;
    }
    const Index before = report.iterations;
    const Index limit =
        iteration_limit() + (refines && (is_automatic() || !options_.max_iterations) ? before : 0);
    Outcome failure = Outcome::stagnation;
    const ForwardError error(
        problem_, backward_error_,
        [&](AnyVector& d, const AnyVector& r, double reduction) {
          const Outcome outcome = runner_.solve_correction(d, r, reduction, scale, limit, report);
          if (outcome != Outcome::converged) failure = outcome;
          return outcome == Outcome::converged;
        },
        tolerance);
    if (!(refines ? error.refine(x, b) : error.correct_by_estimate(x, b))) report.outcome = failure;
    if (report.iterations > before) report.residual = problem_.inner->norm(b - problem_.matrix * x) / scale;
  }

  RecordedChecks recorded_checks() {
    using Error = RecordedChecks::Error;
    const Coverage coverage = coverage_of(problem_.preconditioner);
    const Error error = needs_refinement(coverage)         ? Error::refined
                        : coverage == Coverage::all_errors ? Error::estimated
                                                           : Error::unchecked;
    const Index runs = error == Error::refined && !options_.max_iterations ? 2 : 1;
    return {options_.rtol.value_or(default_tolerance(problem_.dtype)),
            options_.atol,
            runs * iteration_limit(),
            !options_.rtol,
            error,
            backward_error_.units()};
  }

  bool is_automatic() const { return problem_.assurance.is_automatic; }

  Index iteration_limit() const {
    return options_.max_iterations.value_or(greater<Index>(1000, 10 * problem_.total_size()));
  }

  bool prepare_together(Index columns) {
    if (together_ && together_->size() == columns * problem_.matrix->rows) return true;
    if (!solves_together_ || iteration_limit() == 0) return false;
    together_.reset();
    try {
      together_ = JointColumns::make(problem_, runner_, method_, stall_limit_, columns);
    } catch (const OutOfMemory&) {
      solves_together_ = false;
    }
    return together_ != nullptr;
  }

  MethodChoice method_;
  const IterationOptions& options_;
  StallLimit stall_limit_;
  Index estimated_columns_ = 0;             // The columns still to come whose error is known to be small.
  std::unique_ptr<JointColumns> together_;  // For the last number of columns that were solved at once.
  bool solves_together_ = true;
  std::optional<bool> needs_retry_;
  std::optional<bool> may_hide_errors_;
  KrylovProblem problem_;
  KrylovRunner runner_;
  BackwardError backward_error_;
  ResidualRestarts restarts_{problem_, runner_, backward_error_};
};

}  // namespace

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem,
                               const StallLimit& stall_limit) {
  return std::make_unique<Iteration>(method, problem, stall_limit);
}

StrategyPtr set_up_krylov(const SolverRequest& request) {
  const auto& [dtype, matrix, system, method, preconditioner] = request;
  const OperatorPtr inverse = preconditioner.build ? preconditioner.build(system) : nullptr;
  if (inverse && inverse->rows != matrix.extents.rows)
    fail<ShapeError>("solver: the matrix has ", matrix.extents.rows, " rows, but the preconditioner ",
                     inverse->rows);
  if (!system) return iterative_strategy(method, {dtype, matrix.product, inverse});
  return iterative_strategy(
      method, {dtype, system->iterated_product("a copy of the matrix", true), inverse, system->inner()});
}

}  // namespace lacuna::detail
