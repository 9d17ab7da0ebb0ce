// The methods that solve(A, b) tries in turn on a large system.
#include <deque>

#include "solve/automatic/slow_modes.hpp"
#include "solve/automatic/system_facts.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/system/backward_error.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {
namespace {

enum class Role : std::uint8_t {
  probe,  // It goes on only while it seems faster than multigrid.
  multigrid,
  fine_multigrid,  // It resolves weak links, and is tried if there seem to be any.
  plain,
  early_factors,  // Iterations follow if the matrix is singular, since the system may still have solutions.
  factors
};

// After one failure, a few seconds of factoring beat further tries. At the end, minutes beat no answer.
constexpr double quick_factors = 4;
constexpr double last_resort = 200;

bool is_multigrid(Role role) { return role == Role::multigrid || role == Role::fine_multigrid; }

struct Candidate {
  Role role = Role::plain;
  Method method;
  Preconditioner preconditioner = {};
  bool scales_rows = false;  // Methods that don't need symmetry can work on rows scaled to a norm of 1.
  double most_seconds = 0;   // For factors.
};

double iterations_worth_multigrid(const SparseState& matrix) {
  const SolveTimes times = solve_times(matrix);
  return times.multigrid / times.iteration;
}

std::deque<Candidate> candidates_for(const SystemFacts& facts) {
  std::deque<Candidate> list;
  const bool is_hermitian = facts.is_hermitian;
  const double after_failure =
      facts.is_indefinite ? std::clamp(solve_times(*facts.matrix).until_failure, quick_factors, last_resort)
                          : quick_factors;
  if (facts.has_diagonal) {
    const Method method = is_hermitian ? cg() : bicgstab();
    if (facts.jacobi_iterations < iterations_worth_multigrid(*facts.matrix) / 2)
      list.push_back({Role::probe, method, jacobi(), !is_hermitian});
    list.push_back({Role::multigrid, method});
    list.push_back({Role::factors, lu(), {}, false, after_failure});
    list.push_back({Role::fine_multigrid, method});
    if (is_hermitian) list.push_back({Role::plain, cg(), jacobi()});
  }
  if (is_hermitian) list.push_back({Role::plain, minres()});
  list.push_back({Role::plain, bicgstab(), facts.has_diagonal ? jacobi() : Preconditioner(), true});
  if (!facts.has_diagonal) list.insert(list.begin() + 1, {Role::factors, lu(), {}, false, after_failure});
  list.push_back({Role::plain, gmres(), facts.has_diagonal ? ilu0() : Preconditioner(), true});
  list.push_back({Role::factors, lu(), {}, false, last_resort});
  if (facts.is_indefinite)
    list.push_front(
        {Role::early_factors, lu(), {}, false, has_gpu_factoriser() ? last_resort : quick_factors});
  return list;
}

StallLimit stall_limit_for(Role role, const SparseState& matrix) {
  if (is_multigrid(role)) return multigrid_stall_limit;
  if (role == Role::probe) {
    const double worth = iterations_worth_multigrid(matrix);
    return {static_cast<Index>(worth / 8), worth};
  }
  return plain_stall_limit(matrix.rows);
}

std::string reason_for(Role role, const SystemFacts& facts) {
  const std::string matrix =
      facts.is_hermitian ? "The matrix is Hermitian, and " : "The matrix isn't Hermitian, and ";
  if (role == Role::probe) return matrix + "its row sums suggest that a few simple iterations will do.";
  if (role == Role::multigrid) return matrix + "large enough for multigrid to be the fastest way.";
  if (role == Role::early_factors) return matrix + "plainly indefinite, which iterations struggle with.";
  return matrix + (facts.has_diagonal ? "the faster methods have failed on it."
                                      : "has zeros on its diagonal, which rules out multigrid.");
}

/// A method that fails isn't tried again, unless it is the last.
class Fallbacks final : public Strategy {
 public:
  Fallbacks(const SparsePtr& matrix, DType given, bool is_repeatable)
      : given_(given),
        is_repeatable_(is_repeatable),
        facts_(facts_of_system(matrix, given)),
        candidates_(candidates_for(*facts_)) {
    if (!advance()) std::rethrow_exception(singularity_);
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    if (!current_ && !advance()) std::rethrow_exception(singularity_);
    Index iterations = 0;
    for (std::string tried;; tried += ", then ") {
      // What follows a probe starts afresh, so that a later solve, which skips the probe, gives the same
      // bits.
      const auto guess =
          chosen_.role == Role::probe ? std::optional(vector_of(x, x.state()->rows)) : std::nullopt;
      SolveReport report = attempt(x, b);
      if (report.converged() && chosen_.role == Role::probe && !has_succeeded_ && !is_well_conditioned())
        report.outcome = Outcome::stagnation;
      // A small residual that won't do is a sign of them.
      if (chosen_.role == Role::multigrid && report.residual < 1e-4 && !report.converged())
        has_weak_links_ = true;
      report.iterations = iterations += report.iterations;
      report.method = tried += factors() ? report.method : name();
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

  std::optional<SolveReport> solve_together(const DensePtr& b, const DensePtr& x) override {
    if (!sees_given_system() || (chosen_.role != Role::multigrid && !has_succeeded_)) return std::nullopt;
    return current_->solve_together(b, x);
  }

  std::optional<SolveReport> solve_all(const DensePtr& b, const DensePtr& x) override {
    return current_->solve_all(b, x);
  }

  StrategyPtr adjoint(const PreconditionerChoice& kind) override {
    if (is_hermitian(facts_->matrix)) return nullptr;
    return factors() ? current_->adjoint(kind)
                     : fallback_strategy(formed(adjoint_of(facts_->matrix)), given_, is_repeatable_);
  }

  double log_determinant() override {
    if (factors()) return current_->log_determinant();
    if (!log_determinant_)
      log_determinant_ = Factorisation(facts_->matrix, {.is_repeatable = is_repeatable_}).log_determinant();
    return *log_determinant_;
  }

  bool factors() const override { return current_ && current_->factors(); }
  void release_factors() override {
    if (current_) current_->release_factors();
  }

  /// Only multigrid has a set-up that is worth keeping.
  bool refresh(const SparsePtr& values) override {
    if (chosen_.role != Role::multigrid || !sees_given_system()) return false;
    require_finite(values);
    SystemFacts facts = facts_of_system(values, given_);
    if (facts.scales || !facts.has_diagonal || facts.is_indefinite != facts_->is_indefinite ||
        facts.is_hermitian != facts_->is_hermitian || facts.is_dominant != facts_->is_dominant ||
        !current_->refresh(values))
      return false;
    if (const OperatorPtr cycle = trusted_cycle_.lock(); cycle && !cycle_shows_slow_modes(facts, cycle)) {
      current_->refresh(facts_->matrix);
      return false;
    }
    facts_.emplace(std::move(facts));
    log_determinant_.reset();
    return true;
  }

  std::string describe() const override {
    return (has_weak_links_ ? "The matrix is nearly singular, as it is if a region is weakly linked."
                            : reason_for(chosen_.role, *facts_)) +
           " If that method fails, others follow." +
           (current_ ? " It starts with " + current_->describe() : "");
  }

 private:
  std::string name() const {
    return std::string(state_of(chosen_.method).name) + (is_multigrid(chosen_.role) ? " with multigrid" : "");
  }
  bool sees_given_system() const { return !facts_->scales && !chosen_.scales_rows; }

  /// A matrix that is small enough for the host is refused if it is singular. A larger one is left to
  /// iterations.
  StrategyPtr set_up_factors(const Candidate& candidate) {
    const SparsePtr& matrix = facts_->matrix;
    const bool may_refuse = candidate.role == Role::factors;
    const auto suits_host = [&] { return factors_within(matrix, quick_factors, true); };
    if (has_factored_) {
      if (singularity_ && suits_host()) std::rethrow_exception(singularity_);
      return nullptr;
    }
    try {
      if (!factors_within(matrix, candidate.most_seconds, !has_gpu_factoriser())) return nullptr;
      has_factored_ = true;
      return direct_strategy(matrix, {.is_repeatable = is_repeatable_});
    } catch (const SingularError&) {
      singularity_ = std::current_exception();
      if (may_refuse && suits_host()) throw;
    } catch (const OutOfMemory&) {
      has_factored_ = true;
    }
    return nullptr;
  }

  /// Null if the candidate doesn't apply.
  StrategyPtr set_up(const Candidate& candidate) {
    const SystemFacts& facts = *facts_;
    MethodChoice method = state_of(candidate.method);
    if (candidate.role == Role::factors || candidate.role == Role::early_factors)
      return set_up_factors(candidate);
    const bool is_fine = candidate.role == Role::fine_multigrid;
    if (is_fine && !has_weak_links_) return nullptr;
    const SparsePtr system =
        candidate.scales_rows ? formed(as_diagonal(facts.weights) * facts.balanced) : facts.balanced;
    const auto& build = state_of(candidate.preconditioner).build;
    OperatorPtr preconditioner;
    try {
      if (build) preconditioner = build(system);
      if (is_multigrid(candidate.role))
        preconditioner = multigrid_operator(
            system,
            {.is_hermitian = facts.is_hermitian, .expects_updates = false, .resolves_weak_links = is_fine});
    } catch (const SingularError&) {
      // An incomplete factorisation or a coarse level can fail on a good matrix.
      if (is_fine) leave_only_factors();
      if (is_multigrid(candidate.role)) return nullptr;
    } catch (const OutOfMemory&) {
      if (!is_multigrid(candidate.role)) throw;
      return nullptr;
    }
    if (coverage_of(preconditioner) == Coverage::all_but_null_space) {
      has_weak_links_ = true;
      if (is_fine) leave_only_factors();
      return nullptr;
    }
    const bool is_scaled = facts.scales || candidate.scales_rows;
    const StallLimit stall_limit = stall_limit_for(candidate.role, *system);
    method.options = {.rtol = default_tolerance(given_) / (is_scaled ? 2 : 1),
                      .max_iterations = candidate.role == Role::probe
                                            ? static_cast<Index>(2 * stall_limit.most_remaining)
                                            : iteration_limit_for(system->rows)};
    KrylovProblem problem{system->dtype(), matrix_operator(system, "the matrix", std::identity()),
                          preconditioner};
    problem.has_even_columns = !is_scaled;
    problem.assurance = {true, refinement_for(candidate.role, preconditioner)};
    return iterative_strategy(method, problem, stall_limit);
  }

  Refinement refinement_for(Role role, const OperatorPtr& preconditioner) {
    // A singular saddle point has no one answer to settle on.
    if (role == Role::probe || facts_->is_dominant || (singularity_ && !facts_->has_diagonal))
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

  /// A random right-hand side has a part along every eigenvector, so the method must find the smallest.
  bool is_well_conditioned() {
    // On rows of norm 1. A residual of 1e-8 then leaves an error of about 1e-5 at most.
    constexpr double most_gain = 1e3;
    if (facts_->is_dominant) return true;
    const Index size = facts_->matrix->rows;
    const AnyVector random = probe_vector(size, 0);
    AnyVector x(facts_->matrix->dtype(), size);
    const AnyVector b = unset_vector(x.dtype(), size) =
        chosen_.scales_rows ? AnyExpression(random) : random / facts_->weights;
    return current_->improve(x, b).converged() && reduced(ReduceOp::abs_max, x) <= most_gain;
  }

  bool advance() {
    // Others surely follow a probe, and its copy of the matrix would add to multigrid's peak memory.
    if (chosen_.role == Role::probe) current_.reset();
    while (!candidates_.empty()) {
      const Candidate candidate = candidates_.front();
      StrategyPtr next = set_up(candidate);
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
    const AnyExpression balanced = facts_->scales ? hadamard_of(facts_->scales->rows, b) : b;
    return vector_of(chosen_.scales_rows ? hadamard_of(facts_->weights, balanced) : balanced,
                     facts_->matrix->rows);
  }

  /// The method may see a scaled system. While its answer doesn't pass on the given one, it solves for a
  /// correction.
  SolveReport attempt(AnyVector& x, const AnyVector& b) {
    constexpr int most_corrections = 2;
    if (factors() || sees_given_system()) return current_->improve(x, b);
    const SystemFacts& facts = *facts_;
    const auto in_given_units = [&](const AnyVector& y) {
      return facts.scales ? hadamard_of(facts.scales->cols, y) : AnyExpression(y);
    };
    const double tolerance = default_tolerance(given_);
    AnyVector y = vector_of(facts.scales ? x / facts.scales->cols : AnyExpression(x), facts.matrix->rows);
    SolveReport whole = current_->improve(y, as_seen(b));
    x = in_given_units(y);
    BackwardError backward_error(facts.matrix);
    AnyVector r = unset_vector(x.dtype(), facts.matrix->rows);
    for (int round = 0;; ++round) {
      whole.residual = norm_of(r = b - facts.matrix * x) / norm_of(b);
      if (!whole.converged()) return whole;
      // A huge row whose terms cancel may leave more than the tolerance by itself, so at last only rows
      // count.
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
  std::exception_ptr singularity_;
  std::optional<double> log_determinant_;
};

}  // namespace

StrategyPtr fallback_strategy(const SparsePtr& matrix, DType given, bool is_repeatable) {
  return std::make_unique<Fallbacks>(matrix, given, is_repeatable);
}

}  // namespace lacuna::detail
