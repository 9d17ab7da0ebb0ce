#pragma once

#include "solve/krylov/runner.hpp"

namespace lacuna::detail {

/// Iterates on several right-hand sides at once. The method treats them as one long vector, and the matrix
/// multiplies them as a block.
class JointColumns {
 public:
  /// Null unless that pays, as it does if reading matrices takes most of an iteration. `single` runs the
  /// method on one column of the problem.
  static std::unique_ptr<JointColumns> make(const KrylovProblem& problem, const KrylovRunner& single,
                                            const MethodChoice& method, const StallLimit& stall_limit,
                                            Index columns);

  JointColumns(KrylovProblem problem, const MethodChoice& method, const StallLimit& stall_limit)
      : problem_(std::move(problem)), method_(method), runner_(problem_, method, stall_limit) {}

  Index size() const { return problem_.matrix->rows; }

  struct Solved {
    SolveReport report;
    bool has_small_error;  // As one estimate for all columns shows.
  };

  /// `norms` are those of b's columns. Nothing, and x isn't written, unless it converges.
  std::optional<Solved> solve(const DensePtr& b, std::span<const double> norms, const DensePtr& x,
                              Index limit);

 private:
  KrylovProblem problem_;
  const MethodChoice& method_;
  KrylovRunner runner_;
};

}  // namespace lacuna::detail
