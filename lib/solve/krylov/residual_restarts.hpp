#pragma once

#include "solve/krylov/runner.hpp"
#include "solve/system/backward_error.hpp"

namespace lacuna::detail {

struct ResidualGoal {
  double scale;  // The norm of b.
  double tolerance;
  Index iteration_limit;
  bool yields_to_rounding;  // A user's own rtol is taken at its word.
};

/// Restarts a Krylov method from the true residual until that is small, as a whole and row by row.
class ResidualRestarts {
 public:
  /// It refers to all three.
  ResidualRestarts(const KrylovProblem& problem, KrylovRunner& runner, BackwardError& backward_error)
      : problem_(problem), runner_(runner), backward_error_(backward_error) {}

  /// It goes on counting in `report`.
  SolveReport reduce(AnyVector& x, const AnyVector& b, const ResidualGoal& goal, SolveReport report);

  /// The norm that the last run started from, or 0 if it left out some rows.
  double last_run_size() const { return last_run_size_; }

 private:
  bool is_at_rounding(const AnyVector& x, const AnyVector& last, const AnyVector& b, double bound);

  const KrylovProblem& problem_;
  KrylovRunner& runner_;
  BackwardError& backward_error_;
  double last_run_size_ = 0;
};

}  // namespace lacuna::detail
