#include "solve/krylov/recorded_solve.hpp"

#include "solve/krylov/forward_error.hpp"

namespace lacuna::detail {
namespace {

class RecordedSolve {
 public:
  RecordedSolve(const KrylovProblem& problem, KrylovRunner& runner, BackwardError& backward_error,
                const RecordedChecks& checks, const AnyVector& x, const AnyVector& b)
      : problem_(problem), runner_(runner), backward_error_(backward_error), checks_(checks), x_(x), b_(b) {
    x_ = 0;
    rest_ = b;
    reduction_ = tolerance_;
    running_ = 1;
  }

  void correct_once() {
    // Each correction brings the answer to the next test. Few are needed, unless the tests can't be met.
    constexpr double most_corrections = 12;
    const AnyScalar size = norm(rest_);
    AnyVector step = vector();
    const AnyScalar is_solved = solve_for(step, size);
    x_ += where(isfinite(norm(step)), step, 0);
    judge(AnyScalar(where(size > 0, change_by(step), 0)), is_solved);
    corrections_ += 1;
    running_ = !passes && !has_stalled_ && corrections_ < most_corrections && has_iterations_left();
  }

  const DensePtr& running() const { return running_.state(); }

  AnyScalar passes{DType::f64};

 private:
  AnyVector vector() const { return unset_vector(problem_.dtype, b_.rows()); }

  AnyExpression has_iterations_left() const { return iterations_ < static_cast<double>(checks_.limit); }

  /// One run, for a right-hand side of norm `size`. Returns whether it shrank the residual to `goal`.
  AnyExpression run(const AnyVector& right, const AnyScalar& size, const AnyScalar& goal) {
    Krylov& krylov = *runner_.krylov;
    krylov.r = right / where(size > 0, size, 1);
    const AnyScalar reduction = goal / size;
    const AnyScalar left =
        runner_.enqueue(reduction, static_cast<double>(checks_.limit) - iterations_, size > 0);
    iterations_ += krylov.control.count;
    return !size || left <= reduction;
  }

  /// As KrylovRunner::solve_correction(). A step that is only part of the correction says nothing of the
  /// error.
  AnyScalar solve_for(AnyVector& step, const AnyScalar& size) {
    const Krylov& krylov = *runner_.krylov;
    const AnyScalar goal = reduction_ * size;
    AnyScalar is_solved{DType::f64};
    if (!krylov.restart()) {
      is_solved = run(rest_, size, goal);
      step = size * krylov.x;
      return is_solved;
    }
    AnyVector r = vector() = rest_;
    AnyScalar r_norm = size + 0;
    AnyScalar restarts{DType::f64};
    restarts = 1;
    step = 0;
    const auto cycle = [&] {
      is_solved = run(r, r_norm, goal);
      step += r_norm * krylov.x;
      r = rest_ - problem_.matrix * step;
      const AnyScalar next = norm(r);
      is_solved = is_solved || next <= goal;
      restarts = !is_solved && next < 0.9999 * r_norm && has_iterations_left();
      r_norm = next;
    };
    RecordedLoop(CaptureKind::loop_body, cycle, restarts.state()).run();
    return is_solved;
  }

  /// As relative_change().
  AnyExpression change_by(const AnyExpression& step) const {
    const AnyScalar mean = reduction(ReduceOp::abs_sum, x_) / static_cast<double>(b_.rows());
    return reduction(ReduceOp::abs_max, where(abs(step), abs(step) / (abs(x_) + mean), 0));
  }

  /// Tests the answer, and chooses what the next run is to solve for.
  void judge(const AnyScalar& change, const AnyScalar& is_solved) {
    const double epsilon = epsilon_of(problem_.dtype);
    const AnyVector r = vector() = b_ - problem_.matrix * x_;
    const AnyVector errors = backward_error_.errors_from_entries(
        x_, b_, r, BackwardError::Floor::where_known,
        most_balanced_gain(problem_.dtype, greater(checks_.rtol, 4 * epsilon), false));
    const auto beyond = [&](const AnyExpression& bound) { return where(errors <= bound, 0, r); };

    const AnyScalar r_norm = norm(r);
    const AnyExpression is_rounding = change <= most_rounding_error && norm(beyond(8 * epsilon)) <= goal_;
    const AnyScalar is_small = checks_.accepts_rounding ? r_norm <= goal_ || is_rounding : r_norm <= goal_;
    // More runs would only pass by luck.
    has_stalled_ = !is_small && r_norm > 0.9 * last_residual_;
    last_residual_ = where(is_small, HUGE_VAL, r_norm);
    const AnyScalar row_tolerance = maximum(tolerance_, 4 * epsilon);
    const AnyScalar mean_error = norm(errors) / std::sqrt(static_cast<double>(b_.rows()));
    const AnyScalar is_even = mean_error <= maximum(row_tolerance, minimum(10 * row_tolerance, 1e-4));

    const double error_goal = ForwardError::goal_for(checks_.rtol);
    using Error = RecordedChecks::Error;
    const bool refines = checks_.error == Error::refined;
    const AnyScalar error = refines ? where(is_solved, change, HUGE_VAL)
                            : checks_.error == Error::estimated
                                ? change_by(vector() = problem_.preconditioner * r)
                                : minimum(change, 0);
    // Once only rounding is left, a step no longer shrinks, and the answer is as good as dense LU's.
    const AnyExpression is_stable = mean_error <= 4 * epsilon && error > last_error_ / 2 && error <= 0.1;
    // The reduction that would leave only rounding.
    const AnyScalar to_rounding = 16 * epsilon / norm(errors);
    // A small step proves nothing about a row that it left unsolved, because larger rows hid that one.
    const AnyExpression is_confirmed =
        last_error_ <= error_goal || reduction(ReduceOp::max, errors) <= 256 * epsilon;
    const AnyExpression is_accurate =
        refines ? (error <= error_goal && is_confirmed) || 1 <= to_rounding : error <= error_goal;
    passes = is_small && is_even && (is_accurate || is_stable || !norm(beyond(epsilon)));
    last_error_ = where(is_small && is_even, error, HUGE_VAL);

    rest_ = where(is_small, beyond(where(is_even, epsilon, row_tolerance / 4)), r);
    const AnyExpression for_error =
        maximum(refines ? AnyExpression(to_rounding) : error_goal / (30 * error), tolerance_);
    reduction_ =
        where(is_small, where(is_even, for_error, maximum(row_tolerance / (8 * mean_error), epsilon)),
              goal_ / r_norm);
  }

  const KrylovProblem& problem_;
  KrylovRunner& runner_;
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
  AnyScalar last_residual_ = b_norm_ + HUGE_VAL;
  AnyScalar has_stalled_{DType::f64};
  AnyScalar iterations_{DType::f64};
  AnyScalar corrections_{DType::f64};
  AnyScalar running_{DType::f64};
};

}  // namespace

AnyScalar record_solve(const KrylovProblem& problem, KrylovRunner& runner, BackwardError& backward_error,
                       const RecordedChecks& checks, AnyVector& x, const AnyVector& b) {
  RecordedSolve solve(problem, runner, backward_error, checks, x, b);
  RecordedLoop(
      CaptureKind::loop_body, [&] { solve.correct_once(); }, solve.running())
      .run();
  return solve.passes;
}

}  // namespace lacuna::detail
