#pragma once

#include <functional>

#include "dynamic/vectors.hpp"
#include "solve/krylov/krylov.hpp"
#include "solve/system/backward_error.hpp"

// The error of an answer whose residual is small already. A weakly linked region can be wrong by any amount,
// and leave almost no residual.
namespace lacuna::detail {

/// The largest element of `change`, each relative to that of x plus x's mean magnitude. Waits.
double relative_change(const InnerProduct& inner, const AnyExpression& change, const AnyVector& x);

/// The most that an answer may be off by, where rounding keeps it from getting better.
inline constexpr double most_rounding_error = 1e-3;

/// How far above the tolerance a relative residual is accepted once the rows are equilibrated. With more, an
/// iteration can't tell an ill-conditioned matrix from a singular one.
inline double most_balanced_gain(DType dtype, double tolerance, bool is_rounding) {
  return greater((is_rounding || real_of(dtype) == DType::f32 ? 1e-2 : 1e-4) / tolerance, 1.0);
}

/// Corrects an answer until its error is small. Each function returns whether it is.
class ForwardError {
 public:
  /// Solves A * d = r until the residual has shrunk by `reduction`, and returns whether it got that far.
  using Solve = std::function<bool(AnyVector& d, const AnyVector& r, double reduction)>;

  ForwardError(const KrylovProblem& problem, BackwardError& backward_error, Solve solve, double tolerance)
      : problem_(problem), backward_error_(backward_error), solve_(std::move(solve)), tolerance_(tolerance) {}

  /// The error that goes with a relative residual. Multigrid leaves a mesh with a tenth of this or less.
  static double goal_for(double tolerance) { return BackwardError::lenient(10 * tolerance); }

  /// For a preconditioner whose product with the residual is about the error.
  bool correct_by_estimate(AnyVector& x, const AnyVector& b) const;

  /// For any other: iterative refinement, whose step is the error. It takes about as long as the solve did.
  bool refine(AnyVector& x, const AnyVector& b) const;

 private:
  AnyVector residual(const AnyVector& x, const AnyVector& b) const;

  /// Zeroes the rows of r that are only rounding, since a penalty row's would hide the others. Returns the
  /// rows' backward errors, with a mean of 0 if no row is left.
  BackwardError::Errors drop_rounding(AnyVector& r, const AnyVector& x, const AnyVector& b) const;

  const KrylovProblem& problem_;
  BackwardError& backward_error_;
  Solve solve_;
  double tolerance_;
};

}  // namespace lacuna::detail
