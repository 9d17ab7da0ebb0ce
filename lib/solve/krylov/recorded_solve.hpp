#pragma once

#include "solve/krylov/runner.hpp"
#include "solve/system/backward_error.hpp"

namespace lacuna::detail {

/// What an answer must meet. The host decides that before it records a solve.
struct RecordedChecks {
  enum class Error : std::uint8_t { unchecked, estimated, refined };

  double rtol;
  double atol;
  Index limit;
  bool accepts_rounding;  // Of the residual, as it does unless the user gave the tolerance.
  Error error;
  BackwardError::Units units;

  bool operator==(const RecordedChecks&) const = default;
};

/// Records x = inverse(A) * b as a loop of runs, each of which starts from the true residual. It makes the
/// same tests of an answer as the host's iteration. The result is a scalar that is 1 if the answer passes
/// them, and otherwise 0.
AnyScalar record_solve(const KrylovProblem& problem, KrylovRunner& runner, BackwardError& backward_error,
                       const RecordedChecks& checks, AnyVector& x, const AnyVector& b);

}  // namespace lacuna::detail
