// Tries the candidates in turn, until one gives a right answer.
#include "solve/automatic/candidates.hpp"
#include "solve/automatic/choice.hpp"
#include "solve/automatic/payback.hpp"
#include "solve/automatic/preconditioning.hpp"
#include "solve/automatic/slow_modes.hpp"
#include "solve/direct/costs.hpp"
#include "solve/direct/direct.hpp"
#include "solve/krylov/iteration.hpp"
#include "solve/system/abilities.hpp"
#include "solve/system/backward_error.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

/// A method that fails isn't tried again, unless it is the last.
class Fallbacks final : public Strategy {
 public:
  Fallbacks(const SystemPtr& system, DType given, bool is_repeatable)
      : given_(given),
        is_repeatable_(is_repeatable),
        facts_(facts_of_system(system, given)),
        candidates_(candidates_for(*facts_)) {
    if (!advance()) std::rethrow_exception(singularity_);
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    if (!current_ && !advance()) std::rethrow_exception(singularity_);
    move_to_factors_if_they_pay();
    Index iterations = 0;
    for (std::string tried;; tried += ", then ") {
      // What follows a probe starts afresh, so that a later solve, which skips the probe, gives the same
      // bits.
      const auto guess =
          chosen_.role == Role::probe ? std::optional(vector_of(x, x.state()->rows)) : std::nullopt;
      SolveReport report = attempt(x, b);
      if (report.converged() && !has_succeeded_ && !is_well_conditioned())
        report.outcome = Outcome::stagnation;
      // A small residual with a large error points to a weakly linked region.
      if (chosen_.role == Role::multigrid && report.residual < 1e-4 && !report.converged())
        has_weak_links_ = true;
      if (!has_factors()) note_cost(report);
      report.iterations = iterations += report.iterations;
      report.method = tried += has_factors() ? report.method : name_of(chosen_);
      has_succeeded_ = report.converged();
      if (report.converged()) return report;
      if (!advance()) {
        if (singularity_) std::rethrow_exception(singularity_);
        return report;
      }
      if (guess) {
        x = *guess;
      } else if (!(report.residual < 1)) {
        x = 0;
      }
    }
  }

  std::optional<SolveReport> iterate_columns(const DensePtr& b, const DensePtr& x) override {
    if (!sees_given_system() || (chosen_.role != Role::multigrid && !has_succeeded_)) return std::nullopt;
    return current_->iterate_columns(b, x);
  }

  std::optional<SolveReport> solve_columns(const DensePtr& b, const DensePtr& x) override {
    return current_->solve_columns(b, x);
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    if (facts_->system->is_hermitian()) return nullptr;
    return has_factors() ? current_->adjoint(kind)
                         : fallback_strategy(facts_->system->adjoint(), given_, is_repeatable_);
  }

  double log_determinant() override {
    if (has_factors()) return current_->log_determinant();
    if (!log_determinant_)
      log_determinant_ = facts_->system->gathered([&](const SparsePtr& whole) { return factored(whole); })
                             ->log_determinant();
    return *log_determinant_;
  }

  Inertia inertia() override {
    if (has_factors()) return current_->inertia();
    return facts_->system->gathered([&](const SparsePtr& whole) { return factored(whole); })->inertia();
  }

  bool has_factors() const override { return current_ && current_->has_factors(); }
  void release_factors() override {
    if (current_) current_->release_factors();
  }

  /// Only multigrid has a set-up that is worth keeping.
  bool refresh(const SystemPtr& values) override {
    if (chosen_.role != Role::multigrid || !sees_given_system()) return false;
    require_finite(values->own_rows());
    SystemFacts facts = facts_of_system(values, given_);
    if (facts.scales || !facts.has_diagonal || facts.is_indefinite != facts_->is_indefinite ||
        facts.is_hermitian != facts_->is_hermitian || facts.is_dominant != facts_->is_dominant ||
        !current_->refresh(values))
      return false;
    if (const OperatorPtr cycle = trusted_cycle_.lock(); cycle && !cycle_shows_slow_modes(facts, cycle)) {
      current_->refresh(facts_->system);
      return false;
    }
    facts_.emplace(std::move(facts));
    log_determinant_.reset();
    payback_ = {};
    return true;
  }

  std::string describe() const override {
    if (have_factors_paid_) return "It has been used so often that factors pay. " + current_->describe();
    return (has_weak_links_ ? "The matrix is nearly singular, as it is if a region is weakly linked."
                            : reason_for(chosen_.role, *facts_)) +
           " If that method fails, others follow." +
           (current_ ? " It starts with " + current_->describe() : "");
  }

 private:
  const InnerProduct& inner() const { return *facts_->system->inner(); }
  StrategyPtr factored(const SparsePtr& whole) const {
    return direct_strategy(whole, {.is_repeatable = is_repeatable_});
  }
  bool sees_given_system() const { return !facts_->scales && !chosen_.scales_rows; }

  void note_cost(const SolveReport& report) {
    if (report.converged())
      return payback_.add_solve(static_cast<double>(report.iterations) * seconds_per_step(chosen_, *facts_));
    // Nearer to the goal, it has failed for another reason than its speed. A saddle point may be singular.
    if (!(report.residual > 1e-6)) {
      if (chosen_.role == Role::saddle_point) weigh_against_factors(candidates_, chosen_, 0, *facts_);
      return;
    }
    ConvergenceRate rate;
    for (Index k = 0; k < std::ssize(report.history); ++k) rate.note(k, report.history[k]);
    weigh_against_factors(candidates_, chosen_, rate.iterations_to(default_tolerance(given_)), *facts_);
  }

  /// If they fail, the iteration stays.
  void move_to_factors_if_they_pay() {
    const LinearSystem& system = *facts_->system;
    if (is_repeatable_ || has_factored_ || !system.is_local() ||
        !payback_.is_reached(system.diagonal_block()))
      return;
    payback_.give_up();
    try {
      current_ = factored(system.diagonal_block());
    } catch (const SingularError&) {
      return;
    } catch (const OutOfMemory&) {
      return;
    }
    candidates_.push_front(std::exchange(chosen_, {Role::factors, lu()}));
    has_factored_ = have_factors_paid_ = true;
  }

  bool can_be_factored_on_host() const {
    bool is_quick = false;
    facts_->system->gathered([&](const SparsePtr& whole) {
      is_quick = factors_within(whole, quick_factors, true);
      return nullptr;
    });
    return inner().holds_anywhere(is_quick);
  }

  /// A singular matrix is refused if it is small enough for the host to factor. A larger one is left to
  /// iterations.
  StrategyPtr set_up_factors(const Candidate& candidate) {
    const LinearSystem& system = *facts_->system;
    if (!system.is_local() && system.total_entries() > most_gathered_entries) return nullptr;
    if (has_factored_) {
      if (singularity_ && can_be_factored_on_host()) std::rethrow_exception(singularity_);
      return nullptr;
    }
    try {
      StrategyPtr made = system.gathered([&](const SparsePtr& whole) {
        return factors_within(whole, candidate.most_seconds, !has_gpu_factoriser()) ? factored(whole)
                                                                                    : nullptr;
      });
      has_factored_ = made != nullptr;
      return made;
    } catch (const SingularError&) {
      has_factored_ = true;
      singularity_ = std::current_exception();
      const bool is_resumed = candidates_.size() > 1 && candidates_[1].role == Role::saddle_point;
      if (candidate.role == Role::factors && !is_resumed && can_be_factored_on_host()) throw;
    } catch (const OutOfMemory&) {
      has_factored_ = true;
    }
    return nullptr;
  }

  /// Null if the candidate doesn't apply.
  StrategyPtr set_up(const Candidate& candidate) {
    const SystemFacts& facts = *facts_;
    MethodChoice method = state_of(candidate.method);
    if (is_factors(candidate.role)) return set_up_factors(candidate);
    const bool is_fine = candidate.role == Role::fine_multigrid;
    if (is_fine && !has_weak_links_) return nullptr;
    const SystemPtr system =
        candidate.scales_rows ? rescaled(*facts.balanced, facts.weights, std::nullopt) : facts.balanced;
    const bool needs_preconditioner = candidate.role != Role::probe && candidate.role != Role::plain;
    OperatorPtr preconditioner;
    try {
      system->together([&] { preconditioner = preconditioner_for(candidate, facts, system); });
    } catch (const SingularError&) {
      // An incomplete factorisation or a coarse level can fail on a good matrix.
      if (is_fine) leave_only_factors();
    } catch (const OutOfMemory&) {
      if (!needs_preconditioner) throw;
      if (candidate.role == Role::multigrid) try_jacobi_next();
    }
    if (needs_preconditioner && !preconditioner) return nullptr;
    if (coverage_of(preconditioner) == Coverage::all_but_null_space) {
      has_weak_links_ = true;
      // It is a reservoir, and saddle-point blocks wouldn't notice that it is singular.
      if (candidate.role == Role::cpr)
        std::erase_if(candidates_, [](const Candidate& next) { return next.role == Role::saddle_point; });
      if (is_fine) leave_only_factors();
      return nullptr;
    }
    const Refinement refinement = refinement_for(candidate.role, preconditioner);
    if (candidate.role == Role::multigrid && candidate.most_seconds == 0 &&
        refinement == Refinement::always && facts.is_hermitian && is_cycle_useless(facts, preconditioner)) {
      try_jacobi_next();
      return nullptr;
    }
    const bool is_scaled = facts.scales || candidate.scales_rows;
    const StepLimits limits = limits_for(candidate, facts);
    method.options = {.rtol = default_tolerance(given_) / (is_scaled ? 2 : 1), .max_iterations = limits.most};
    KrylovProblem problem{system->dtype(), system->iterated_product("the matrix", !system->is_thin()),
                          preconditioner, system->inner()};
    problem.has_even_columns = !is_scaled && facts.has_even_columns;
    problem.assurance = {true, refinement};
    // The sweeps amplify a slow mode by 4, and the matrix's inverse by 1 over the margin.
    if (candidate.role == Role::sweeps && facts.column_margin > 0)
      problem.assurance.gain = 0.25 / facts.column_margin;
    return iterative_strategy(method, problem, limits.stall);
  }

  /// After the candidate that is being set up.
  void try_jacobi_next() {
    if (facts_->is_hermitian) candidates_.insert(candidates_.begin() + 1, {Role::jacobi, cg(), jacobi()});
  }

  Refinement refinement_for(Role role, const OperatorPtr& preconditioner) {
    // Refinement can't converge on a singular saddle point, which has many solutions.
    if (role == Role::probe || facts_->is_dominant || (role == Role::sweeps && facts_->column_margin > 0) ||
        (singularity_ && (!facts_->has_diagonal || role == Role::saddle_point)))
      return Refinement::never;
    if (role != Role::multigrid || has_weak_links_ || !cycle_shows_slow_modes(*facts_, preconditioner))
      return Refinement::always;
    trusted_cycle_ = preconditioner;
    return Refinement::unless_estimated;
  }

  /// For a matrix that is singular as far as an iteration can tell.
  void leave_only_factors() {
    std::erase_if(candidates_, [](const Candidate& candidate) { return candidate.role == Role::plain; });
    if (singularity_) return;
    singularity_ = std::make_exception_ptr(SingularError(
        "solve: the matrix is singular to working precision: a part of it is held too weakly, or "
        "not at all. Fix an unknown there, or to get one of many solutions, use cg() with amg()",
        0));
  }

  /// Solves for a random right-hand side. That has a part along every eigenvector, so the size of the answer
  /// estimates the norm of the inverse.
  bool is_well_conditioned() {
    // With rows of norm 1, a residual of 1e-8 then leaves an error of about 1e-5 at most.
    constexpr double most_unrefined_gain = 1e3;
    // Beyond this, a slow mode leaves a residual that refinement can't tell from rounding.
    constexpr double most_refined_gain = 1e11;
    const Role role = chosen_.role;
    // Elsewhere, multigrid's levels or the factors show whether the matrix is singular.
    const bool is_suspect = facts_->is_directed_graph || (has_weak_links_ && facts_->cells.size > 1);
    const bool is_blind =
        role == Role::sweeps || (is_suspect && role != Role::saddle_point && !has_factors());
    if (facts_->is_dominant || (role != Role::probe && (!is_blind || facts_->column_margin > 0))) return true;
    const double most_gain = role == Role::probe ? most_unrefined_gain : most_refined_gain;
    const Index size = facts_->system->rows();
    const AnyVector random = probe_vector(size, 0);
    AnyVector x(facts_->system->dtype(), size);
    const AnyVector b = unset_vector(x.dtype(), size) =
        chosen_.scales_rows ? AnyExpression(random) : random / facts_->weights;
    return current_->improve(x, b).converged() && inner().reduced(ReduceOp::abs_max, x) <= most_gain;
  }

  bool advance() {
    // Another candidate always follows a probe, whose copy of the matrix would add to multigrid's peak
    // memory.
    if (chosen_.role == Role::probe) current_.reset();
    while (!candidates_.empty()) {
      const Candidate candidate = candidates_.front();
      StrategyPtr next;
      facts_->system->together([&] { next = set_up(candidate); });
      candidates_.pop_front();
      if (!next) continue;
      current_ = std::move(next);
      chosen_ = candidate;
      return true;
    }
    return false;
  }

  /// A right-hand side of the system that the method sees.
  AnyVector as_seen(const AnyExpression& b) const {
    const AnyExpression balanced = facts_->scales ? hadamard(facts_->scales->rows, b) : b;
    return vector_of(chosen_.scales_rows ? hadamard(facts_->weights, balanced) : balanced,
                     facts_->system->rows());
  }

  /// The method may work on a scaled system. If its answer fails the tests on the given system, it solves for
  /// a correction.
  SolveReport attempt(AnyVector& x, const AnyVector& b) {
    constexpr int most_corrections = 2;
    if (has_factors() || sees_given_system()) return current_->improve(x, b);
    const SystemFacts& facts = *facts_;
    const auto in_given_units = [&](const AnyVector& y) {
      return facts.scales ? hadamard(facts.scales->cols, y) : AnyExpression(y);
    };
    const double tolerance = default_tolerance(given_);
    AnyVector y = vector_of(facts.scales ? x / facts.scales->cols : AnyExpression(x), facts.system->rows());
    SolveReport whole = current_->improve(y, as_seen(b));
    x = in_given_units(y);
    BackwardError backward_error(facts.system);
    AnyVector r = unset_vector(x.dtype(), facts.system->rows());
    for (int round = 0;; ++round) {
      whole.residual = inner().norm(r = b - facts.system->product() * x);
      whole.residual /= inner().norm(b);
      if (!whole.converged()) return whole;
      // Rounding in one huge row may by itself keep norm(r) above the tolerance, so the last round tests only
      // the backward error.
      const bool is_last = round >= most_corrections;
      if (whole.residual <= tolerance || is_last) {
        const BackwardError::Errors errors = backward_error.measure(
            x, b, r, is_last ? BackwardError::Floor::where_needed : BackwardError::Floor::where_known);
        if (errors.mean <= (round == 0 || is_last ? BackwardError::lenient(tolerance) : tolerance))
          return whole;
        if (is_last) return whole.outcome = Outcome::stagnation, whole;
        BackwardError::keep_unsolved(r, errors, tolerance / 4);
      }
      const SolveReport part = current_->improve(y = 0, as_seen(r));
      part.converged() ? void(x += in_given_units(y)) : void(round = most_corrections);
      whole.iterations += part.iterations;
      for (std::size_t k = 1; k < part.history.size(); ++k)
        whole.history.push_back(part.history[k] * whole.residual);
    }
  }

  DType given_;
  bool is_repeatable_;
  std::optional<SystemFacts> facts_;  // Assigning would write its vectors.
  std::deque<Candidate> candidates_;
  StrategyPtr current_;  // Null if the set-up after a probe threw.
  Candidate chosen_;
  std::weak_ptr<Operator> trusted_cycle_;  // Multigrid, if its estimate of the error goes unconfirmed.
  bool has_succeeded_ = false;
  bool has_factored_ = false;
  bool has_weak_links_ = false;
  bool have_factors_paid_ = false;
  Payback payback_;
  std::exception_ptr singularity_;
  std::optional<double> log_determinant_;
};

}  // namespace

StrategyPtr fallback_strategy(const SystemPtr& system, DType given, bool is_repeatable) {
  return std::make_unique<Fallbacks>(system, given, is_repeatable);
}

}  // namespace lacuna::detail
