#include "solve/krylov/recorded_solve.hpp"

#include "solve/krylov/forward_error.hpp"

namespace lacuna::detail {
namespace {

class RecordedSolve {
 public:
  RecordedSolve(const KrylovProblem& problem, BackwardError& backward_error, const RecordedChecks& checks,
                const AnyVector& x, const AnyVector& b)
      : problem_(problem), backward_error_(backward_error), checks_(checks), x_(x), b_(b) {
    x_ = 0;
    rest_ = b;
    reduction_ = tolerance_;
    running_ = 1;
  }

  void run_once(KrylovRunner& runner) {
    // A run that ends by itself brings the answer to the next test. Few are needed, unless the tests can't be
    // met.
    constexpr double most_finished_runs = 12;
    Krylov& krylov = *runner.krylov;
    const AnyScalar size = norm(rest_);
    krylov.r = rest_ / where(size > 0, size, 1);
    runner.enqueue(reduction_, static_cast<double>(checks_.limit) - iterations_, size > 0);
    iterations_ += krylov.control.count;
    const AnyVector step = vector() = size * krylov.x;
    x_ += where(isfinite(norm(step)), step, 0);
    judge(AnyScalar(where(size > 0, change_by(step), 0)));
    const AnyExpression was_cut_short =
        krylov.control.count >= static_cast<double>(runner.longest_run()) && norm(rest_) < 0.9999 * size;
    finished_runs_ += !was_cut_short;
    running_ =
        !passes && finished_runs_ < most_finished_runs && iterations_ < static_cast<double>(checks_.limit);
  }

  const DensePtr& running() const { return running_.state(); }

  AnyScalar passes{DType::f64};

 private:
  AnyVector vector() const { return unset_vector(problem_.dtype, b_.rows()); }

  /// As relative_change().
  AnyExpression change_by(const AnyExpression& step) const {
    const AnyScalar mean = reduction(ReduceOp::abs_sum, x_) / static_cast<double>(b_.rows());
    return reduction(ReduceOp::abs_max, where(abs(step), abs(step) / (abs(x_) + mean), 0));
  }

  /// Tests the answer, and chooses what the next run is to solve for.
  void judge(const AnyScalar& change) {
    const double epsilon = epsilon_of(problem_.dtype);
    const AnyVector r = vector() = b_ - problem_.matrix * x_;
    const AnyVector errors = backward_error_.errors_from_entries(
        x_, b_, r, BackwardError::Floor::where_known,
        most_balanced_gain(problem_.dtype, greater(checks_.rtol, 4 * epsilon), false));
    const auto beyond = [&](const AnyExpression& bound) { return where(errors <= bound, 0, r); };

    const AnyScalar r_norm = norm(r);
    const AnyExpression is_rounding = change <= most_rounding_error && norm(beyond(8 * epsilon)) <= goal_;
    const AnyScalar is_small = checks_.accepts_rounding ? r_norm <= goal_ || is_rounding : r_norm <= goal_;
    const AnyScalar row_tolerance = maximum(tolerance_, 4 * epsilon);
    const AnyScalar mean_error = norm(errors) / std::sqrt(static_cast<double>(b_.rows()));
    const AnyScalar is_even = mean_error <= maximum(row_tolerance, minimum(10 * row_tolerance, 1e-4));

    const double error_goal = ForwardError::goal_for(checks_.rtol);
    using Error = RecordedChecks::Error;
    const AnyScalar error = checks_.error == Error::refined ? change + 0
                            : checks_.error == Error::estimated
                                ? change_by(vector() = problem_.preconditioner * r)
                                : minimum(change, 0);
    // Once only rounding is left, a step no longer shrinks, and the answer is as good as dense LU's.
    const AnyExpression is_stable = mean_error <= 4 * epsilon && error > last_error_ / 2 && error <= 0.1;
    passes = is_small && is_even && (error <= error_goal || is_stable || !norm(beyond(epsilon)));
    last_error_ = where(is_small && is_even, error, HUGE_VAL);

    rest_ = where(is_small, beyond(where(is_even, epsilon, row_tolerance / 4)), r);
    const AnyExpression for_error =
        checks_.error == Error::refined ? tolerance_ : maximum(error_goal / (30 * error), tolerance_);
    reduction_ =
        where(is_small, where(is_even, for_error, maximum(row_tolerance / (8 * mean_error), epsilon)),
              goal_ / r_norm);
  }

  const KrylovProblem& problem_;
  BackwardError& backward_error_;
  const RecordedChecks& checks_;
  AnyVector x_;
  AnyVector b_;
  AnyVector rest_ = vector();  // The rows of the residual that the next run solves for.
  AnyScalar b_norm_ = norm(b_);
  AnyScalar goal_ = maximum(checks_.rtol * b_norm_, checks_.atol);
  AnyScalar tolerance_ = where(b_norm_ > 0, goal_ / b_norm_, checks_.rtol);
  AnyScalar reduction_{DType::f64};
  AnyScalar last_error_ = b_norm_ + HUGE_VAL;
  AnyScalar iterations_{DType::f64};
  AnyScalar finished_runs_{DType::f64};
  AnyScalar running_{DType::f64};
};

}  // namespace

AnyScalar record_solve(const KrylovProblem& problem, KrylovRunner& runner, BackwardError& backward_error,
                       const RecordedChecks& checks, AnyVector& x, const AnyVector& b) {
  RecordedSolve solve(problem, backward_error, checks, x, b);
  RecordedLoop(
      CaptureKind::loop_body, [&] { solve.run_once(runner); }, solve.running())
      .run();
  return solve.passes;
}

}  // namespace lacuna::detail
