#include "solve/krylov/forward_error.hpp"

namespace lacuna::detail {
namespace {

constexpr int most_error_corrections = 5;

}  // namespace

double relative_change(const InnerProduct& inner, const AnyExpression& change, const AnyVector& x) {
  const double mean =
      inner.reduced(ReduceOp::abs_sum, x) / static_cast<double>(inner.total_size(x.state()->rows));
  return mean > 0 ? inner.reduced(ReduceOp::abs_max, abs(change) / (abs(x) + mean)) : HUGE_VAL;
}

AnyVector ForwardError::residual(const AnyVector& x, const AnyVector& b) const {
  return unset_vector(problem_.dtype, problem_.matrix->rows) = b - problem_.matrix * x;
}

BackwardError::Errors ForwardError::drop_rounding(AnyVector& r, const AnyVector& x,
                                                  const AnyVector& b) const {
  const BackwardError::Errors errors = backward_error_.measure(x, b, r, BackwardError::Floor::where_known);
  BackwardError::keep_unsolved(r, errors, epsilon_of(problem_.dtype));
  return {problem_.inner->norm(r) > 0 ? errors.mean : 0, errors.rows};
}

bool ForwardError::correct_by_estimate(AnyVector& x, const AnyVector& b) const {
  const double goal = goal_for(tolerance_);
  AnyVector d = unset_vector(problem_.dtype, problem_.matrix->rows);
  double before = HUGE_VAL;
  for (int round = 0;; ++round) {
    AnyVector r = residual(x, b);
    const double error = greater(problem_.assurance.gain, 1.0) *
                         relative_change(*problem_.inner, d = problem_.preconditioner * r, x);
    if (error <= goal) return true;
    const auto [backward_error, row_errors] = drop_rounding(r, x, b);
    if (backward_error == 0) return true;
    if (round == most_error_corrections || !(error < before / 2) ||
        !solve_(d, r, greater(goal / (30 * error), tolerance_))) {
      // With only rounding left in every row, the answer is as good as dense LU's, and needs just one digit.
      const bool is_stable =
          problem_.inner->reduced(ReduceOp::max, row_errors) <= 8 * epsilon_of(problem_.dtype);
      return error <= (is_stable ? 0.1 : most_rounding_error);
    }
    x += d;
    before = error;
  }
}

bool ForwardError::refine(AnyVector& x, const AnyVector& b) const {
  // With so small a residual, a correction this much larger than the answer must lie along a null vector.
  constexpr double most_step = 1e3;
  const InnerProduct& inner = *problem_.inner;
  const double epsilon = epsilon_of(problem_.dtype);
  AnyVector d = unset_vector(problem_.dtype, problem_.matrix->rows);
  double before = HUGE_VAL;
  bool was_small = false;  // The last step.
  for (int round = 0; round < most_error_corrections + (was_small ? 1 : 0); ++round) {
    AnyVector r = residual(x, b);
    const auto [backward_error, row_errors] = drop_rounding(r, x, b);
    // A small step proves nothing about a row that it left unsolved, because larger rows hid that one.
    if (was_small && inner.reduced(ReduceOp::max, row_errors) <= 256 * epsilon) return true;
    // The goal is a residual at the level of rounding, which even a singular matrix allows if b is
    // consistent.
    const double reduction =
        16 * epsilon / (backward_error * std::sqrt(static_cast<double>(problem_.total_size())));
    if (reduction >= 1) return true;
    if (!solve_(d, r, greater(reduction, tolerance_))) return false;
    const double step = relative_change(inner, d, x);
    if (!(step <= most_step)) return false;
    if (step > before / 2) return backward_error <= 4 * epsilon;
    x += d;
    const bool is_small = step <= goal_for(tolerance_);
    if (std::exchange(was_small, is_small) && is_small) return true;
    before = is_small ? HUGE_VAL : step;
  }
  return false;
}

}  // namespace lacuna::detail
