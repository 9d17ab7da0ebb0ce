// What solve(A, b) does: substitution, or LU where that is cheap, or else one iteration after another.
#include <deque>

#include "base/message.hpp"
#include "lacuna/solve/solver.hpp"
#include "solve/factoriser.hpp"
#include "solve/scaling.hpp"
#include "solve/triangular.hpp"
#include "solve/verdict.hpp"

namespace lacuna::detail {
namespace {

// Eigen's LU takes about a second for each 10^9 of these operations on one core, which an iteration on a GPU
// beats. It is worth that for a small system, which is then also checked for singularity.
constexpr Index small_rows = 30'000;
constexpr double cheap_if_small = 4e9;
constexpr double cheap_if_large = 1e8;
constexpr double last_resort = 2e11;
// The ordering behind the estimate takes about a second for each few million entries.
constexpr Index most_entries_to_estimate = 1'000'000;
constexpr Index most_entries_for_last_resort = 30'000'000;

[[noreturn]] void refuse_as_singular(const char* cause) {
  throw SingularError(text("solve: the matrix is singular: ", cause), 0);
}

/// Large systems, for which iterations are tried in turn. One that fails isn't tried again, unless it is the
/// last.
class Fallbacks final : public Strategy {
 public:
  explicit Fallbacks(SparsePtr matrix)
      : matrix_(std::move(matrix)),
        balanced_(matrix_),
        weights_(real_of(matrix_->dtype()), matrix_->rows),
        verdict_(matrix_) {
    if (has_uneven_columns(matrix_)) {
      scales_.emplace(balancing_scales(matrix_));
      balanced_ = formed(as_diagonal(scales_->rows) * matrix_ * as_diagonal(scales_->cols), matrix_->dtype());
    }
    weights_ = row_sums_of(abs_of(balanced_));
    if (reduced(ReduceOp::min, weights_) == 0) refuse_as_singular("a row has only zeros");
    weights_ = 1.0 / weights_;
    const bool is_symmetric = is_hermitian(balanced_);
    if (!is_symmetric && reduced(ReduceOp::min, row_sums_of(adjoint_of(abs_of(matrix_)))) == 0)
      refuse_as_singular("a column has only zeros");
    const double epsilon = epsilon_of(matrix_->dtype());
    if (reduced(ReduceOp::abs_max, hadamard_of(weights_, row_sums_of(balanced_))) <= 4 * epsilon)
      refuse_as_singular("every row adds up to 0; fix one unknown");

    const bool has_diagonal = first_bad_pivot(*matrix_) < 0;
    if (is_symmetric && has_diagonal) candidates_.push_back({cg(), jacobi()});
    if (is_symmetric) candidates_.push_back({minres()});
    candidates_.push_back({bicgstab(), has_diagonal ? jacobi() : Preconditioner(), true});
    candidates_.push_back({gmres(), has_diagonal ? ilu0() : Preconditioner(), true});
    candidates_.push_back({lu()});
    advance();
  }

  SolveReport improve(AnyVector& x, const AnyVector& b) override {
    Index iterations = 0;
    for (std::string tried;; tried += ", then ") {
      SolveReport report = attempt(x, b);
      report.iterations = iterations += report.iterations;
      report.method = tried += report.method;
      if (report.converged() || !advance()) return report;
      if (!(report.residual < 1)) x = 0;
    }
  }

  std::string describe() const override {
    return current_->describe() + " If that fails, other methods follow.";
  }

 private:
  struct Candidate {
    Method method;
    Preconditioner preconditioner = {};
    bool scales_rows = false;  // Methods that don't need symmetry work on rows scaled to a norm of 1.
  };

  StrategyPtr set_up(const Candidate& candidate) const {
    MethodChoice method = state_of(candidate.method);
    if (method.make_factoriser != nullptr) {
      if (matrix_->values->rows > most_entries_for_last_resort ||
          factor_cost(matrix_, last_resort).operations > last_resort)
        return nullptr;
      return direct_strategy(method, matrix_);
    }
    const SparsePtr system = candidate.scales_rows ? formed(as_diagonal(weights_) * balanced_) : balanced_;
    const auto& build = state_of(candidate.preconditioner).build;
    OperatorPtr preconditioner;
    try {
      if (build) preconditioner = build(system);
    } catch (const SingularError&) {
      preconditioner = nullptr;  // An incomplete factorisation can fail on a good matrix.
    }
    method.options = {.rtol = default_tolerance(matrix_->dtype()) / 2,
                      .max_iterations = 1000 + 20 * static_cast<Index>(std::sqrt(matrix_->rows))};
    return iterative_strategy(method,
                              {matrix_->dtype(), matrix_operator(system, "the matrix"), preconditioner});
  }

  bool advance() {
    StrategyPtr next = candidates_.empty() ? nullptr : set_up(candidates_.front());
    if (!next) return false;
    current_ = std::move(next);
    chosen_ = candidates_.front();
    candidates_.pop_front();
    return true;
  }

  AnyExpression with_balanced_rows(const AnyVector& vector) const {
    return scales_ ? hadamard_of(scales_->rows, vector) : AnyExpression(vector);
  }

  /// The method sees a scaled system. While its answer doesn't pass on the given one, it solves for a
  /// correction.
  SolveReport attempt(AnyVector& x, const AnyVector& b) {
    constexpr int most_rounds = 3;
    if (state_of(chosen_.method).make_factoriser != nullptr) return current_->improve(x, b);
    const double tolerance = default_tolerance(x.dtype());
    AnyVector r(x.dtype(), matrix_->rows);
    AnyVector correction(x.dtype(), matrix_->rows);
    SolveReport whole{state_of(chosen_.method).name, Outcome::stagnation};
    for (int round = 0;; ++round) {
      whole.residual = norm_of(r = b - matrix_ * x) / norm_of(b);
      if (round == 0) whole.history.push_back(whole.residual);
      const bool is_last = whole.outcome != Outcome::stagnation || round == most_rounds;
      // A huge row whose terms cancel may leave more than the tolerance by rounding alone.
      const auto scaled_norm = [&](const AnyVector& vector) {
        return norm_of(hadamard_of(weights_, with_balanced_rows(vector)));
      };
      if (whole.residual <= tolerance || (is_last && scaled_norm(r) <= tolerance * scaled_norm(b))) {
        const Verdict::Errors errors =
            verdict_.measure(x, b, r, is_last ? Verdict::Floor::where_needed : Verdict::Floor::where_known);
        if (errors.mean <= (round <= 1 || is_last ? Verdict::lenient(tolerance) : tolerance))
          whole.outcome = Outcome::converged;
        if (whole.outcome != Outcome::converged) Verdict::keep_unsolved(r, errors, tolerance / 4);
      }
      if (whole.outcome == Outcome::converged || is_last) return whole;
      r = chosen_.scales_rows ? hadamard_of(weights_, with_balanced_rows(r)) : with_balanced_rows(r);
      correction = 0;
      const SolveReport part = current_->improve(correction, r);
      x += scales_ ? hadamard_of(scales_->cols, correction) : AnyExpression(correction);
      whole.iterations += part.iterations;
      for (std::size_t k = 1; k < part.history.size(); ++k)
        whole.history.push_back(part.history[k] * whole.residual);
      if (!part.converged()) whole.outcome = part.outcome;
    }
  }

  SparsePtr matrix_;
  std::optional<Scales> scales_;  // If the columns are uneven.
  SparsePtr balanced_;
  AnyVector weights_;
  Verdict verdict_;
  std::deque<Candidate> candidates_;
  StrategyPtr current_;
  Candidate chosen_;
};

}  // namespace

SystemSolver automatic_solver() {
  return {solver_for_one_use,
          "The method is chosen when this runs: substitution for a triangular matrix; else LU, factored on "
          "the host, if that is cheap; "
          "else iterations on the device, with LU as the last resort. solver(A) shows the choice."};
}

StrategyPtr automatic_strategy(const SparsePtr& matrix) {
  require_finite(matrix);
  if (triangle_order_of(matrix->pattern)->side != TriangleOrder::Side::neither)
    return triangular_strategy(matrix);
  const double cheap = matrix->rows <= small_rows ? cheap_if_small : cheap_if_large;
  // A structurally singular matrix costs nothing, and LU refuses it.
  const bool is_worth_estimating = matrix->values->rows <= most_entries_to_estimate ||
                                   matrix->rows * matrix->rows <= 4 * most_entries_to_estimate;
  if (is_worth_estimating && factor_cost(matrix, cheap).operations <= cheap)
    return direct_strategy(state_of(lu()), matrix);
  return std::make_unique<Fallbacks>(matrix);
}

}  // namespace lacuna::detail
