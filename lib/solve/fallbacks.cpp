// The methods that solve(A, b) tries in turn on a large system.
#include <deque>

#include "solve/direct/factorisation.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/strategy.hpp"
#include "solve/system_facts.hpp"
#include "solve/verdict.hpp"

namespace lacuna::detail {
namespace {

enum class Role : std::uint8_t {
  probe,  // It goes on only while it seems faster than multigrid.
  multigrid,
  plain,
  early_factors,  // Iterations follow if the matrix is singular, since the system may still have solutions.
  factors
};

// After one failure, a few seconds of factoring beat further tries. At the end, minutes beat no answer.
constexpr double quick_factors = 4;
constexpr double last_resort = 200;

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

Patience patience_for(Role role, const SparseState& matrix) {
  if (role == Role::multigrid) return multigrid_patience;
  if (role == Role::probe) {
    const double worth = iterations_worth_multigrid(matrix);
    return {static_cast<Index>(worth / 8), worth};
  }
  return plain_patience(matrix.rows);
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
    advance();
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    if (!current_) advance();
    Index iterations = 0;
    for (std::string tried;; tried += ", then ") {
      // What follows a probe starts afresh, so that a later solve, which skips the probe, gives the same
      // bits.
      const auto guess =
          chosen_.role == Role::probe ? std::optional(vector_of(x, x.state()->rows)) : std::nullopt;
      SolveReport report = attempt(x, b);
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
        facts.is_hermitian != facts_->is_hermitian || !current_->refresh(values))
      return false;
    facts_.emplace(std::move(facts));
    log_determinant_.reset();
    return true;
  }

  std::string describe() const override {
    return reason_for(chosen_.role, *facts_) + " If that method fails, others follow." +
           (current_ ? " It starts with " + current_->describe() : "");
  }

 private:
  std::string name() const {
    return std::string(state_of(chosen_.method).name) +
           (chosen_.role == Role::multigrid ? " with multigrid" : "");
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
    const SparsePtr system =
        candidate.scales_rows ? formed(as_diagonal(facts.weights) * facts.balanced) : facts.balanced;
    const auto& build = state_of(candidate.preconditioner).build;
    const bool is_multigrid = candidate.role == Role::multigrid;
    OperatorPtr preconditioner;
    try {
      if (build) preconditioner = build(system);
      if (is_multigrid)
        preconditioner =
            multigrid_operator(system, {.is_hermitian = facts.is_hermitian, .expects_updates = false});
    } catch (const SingularError&) {
      if (is_multigrid)
        return nullptr;  // An incomplete factorisation or a coarse level can fail on a good matrix.
    } catch (const OutOfMemory&) {
      if (!is_multigrid) throw;
      return nullptr;
    }
    const bool is_scaled = facts.scales || candidate.scales_rows;
    const Patience patience = patience_for(candidate.role, *system);
    method.options = {.rtol = default_tolerance(given_) / (is_scaled ? 2 : 1),
                      .max_iterations = candidate.role == Role::probe
                                            ? static_cast<Index>(2 * patience.most_remaining)
                                            : iteration_limit_for(system->rows)};
    KrylovProblem problem{system->dtype(), matrix_operator(system, "the matrix", std::identity()),
                          preconditioner};
    problem.has_even_columns = !is_scaled;
    return iterative_strategy(method, problem, patience);
  }

  bool advance() {
    // Others surely follow a probe, and its copy of the matrix would add to multigrid's peak memory.
    if (chosen_.role == Role::probe) current_.reset();
    for (; !candidates_.empty(); candidates_.pop_front()) {
      StrategyPtr next = set_up(candidates_.front());
      if (!next) continue;
      current_ = std::move(next);
      chosen_ = candidates_.front();
      candidates_.pop_front();
      return true;
    }
    return false;
  }

  AnyExpression with_balanced_rows(const AnyVector& vector) const {
    return facts_->scales ? hadamard_of(facts_->scales->rows, vector) : AnyExpression(vector);
  }

  /// Whether a residual above the tolerance is all that rounding allows.
  bool is_at_rounding(const AnyVector& x, const AnyVector& b, const AnyVector& r, double residual) const {
    // A huge row whose terms cancel may leave more than the tolerance by itself.
    const auto scaled_norm = [&](const AnyVector& vector) {
      return norm_of(hadamard_of(facts_->weights, with_balanced_rows(vector)));
    };
    return scaled_norm(r) <= default_tolerance(given_) * scaled_norm(b) ||
           (chosen_.role == Role::multigrid && residual <= most_rounding_residual &&
            residual <= Verdict::rounding_level(facts_->matrix, x, norm_of(b)));
  }

  /// The method may see a scaled system. While its answer doesn't pass on the given one, it solves for a
  /// correction.
  SolveReport attempt(AnyVector& x, const AnyVector& b) {
    constexpr int most_rounds = 3;
    SolveReport whole;
    bool has_failed = factors() || sees_given_system();
    if (has_failed) {
      whole = current_->improve(x, b);
      if (whole.converged() || factors()) return whole;
    } else {
      whole.outcome = Outcome::stagnation;
    }
    const SystemFacts& facts = *facts_;
    const double tolerance = default_tolerance(given_);
    Verdict verdict(facts.matrix);
    AnyVector r(x.dtype(), facts.matrix->rows);
    AnyVector correction(x.dtype(), facts.matrix->rows);
    for (int round = 0;; ++round) {
      whole.residual = norm_of(r = b - facts.matrix * x) / norm_of(b);
      if (whole.history.empty()) whole.history.push_back(whole.residual);
      const bool is_last = has_failed || round == most_rounds;
      if (whole.residual <= tolerance || (is_last && is_at_rounding(x, b, r, whole.residual))) {
        const Verdict::Errors errors =
            verdict.measure(x, b, r, is_last ? Verdict::Floor::where_needed : Verdict::Floor::where_known);
        if (errors.mean <= (round <= 1 || is_last ? Verdict::lenient(tolerance) : tolerance))
          whole.outcome = Outcome::converged;
        if (whole.outcome != Outcome::converged) Verdict::keep_unsolved(r, errors, tolerance / 4);
      }
      if (whole.outcome == Outcome::converged || is_last) return whole;
      r = chosen_.scales_rows ? hadamard_of(facts.weights, with_balanced_rows(r)) : with_balanced_rows(r);
      correction = 0;
      const SolveReport part = current_->improve(correction, r);
      x += facts.scales ? hadamard_of(facts.scales->cols, correction) : AnyExpression(correction);
      whole.iterations += part.iterations;
      for (std::size_t k = 1; k < part.history.size(); ++k)
        whole.history.push_back(part.history[k] * whole.residual);
      // One that stalled only after a large gain met rounding, which a correction may get past.
      has_failed =
          !part.converged() && (part.outcome != Outcome::stagnation || part.residual > std::sqrt(tolerance));
      if (!part.converged()) whole.outcome = part.outcome;
    }
  }

  DType given_;
  bool is_repeatable_;
  std::optional<SystemFacts> facts_;  // Assigning would write its vectors.
  std::deque<Candidate> candidates_;
  StrategyPtr current_;  // Null if the set-up after a probe threw.
  Candidate chosen_;
  bool has_succeeded_ = false;
  bool has_factored_ = false;
  std::exception_ptr singularity_;
  std::optional<double> log_determinant_;
};

}  // namespace

StrategyPtr fallback_strategy(const SparsePtr& matrix, DType given, bool is_repeatable) {
  return std::make_unique<Fallbacks>(matrix, given, is_repeatable);
}

}  // namespace lacuna::detail
