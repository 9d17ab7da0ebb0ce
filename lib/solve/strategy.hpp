#pragma once

#include "lacuna/solve/methods.hpp"
#include "solve/krylov.hpp"
#include "solve/operators.hpp"
#include "solve/pace.hpp"
#include "solve/real_vectors.hpp"

namespace lacuna::detail {

/// A way to solve one system, set up.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// x is a finite guess, and stays finite. b is finite and not 0.
  virtual SolveReport improve(AnyVector& x, const AnyVector& b) = 0;

  /// Solves for the columns of b at once, without checking each. If it gives no report, x is unchanged.
  virtual std::optional<SolveReport> solve_together(const DensePtr& /*b*/, const DensePtr& /*x*/) {
    return std::nullopt;
  }

  /// As Operator::refresh. It may keep `values`.
  virtual bool refresh(const SparsePtr& /*values*/) { return false; }

  /// What runs where, in sentences.
  virtual std::string describe() const = 0;

  virtual bool factors() const { return false; }

  /// The inverse, if applying it once needs no check.
  virtual OperatorPtr exact_inverse() const { return nullptr; }
};

using StrategyPtr = std::unique_ptr<Strategy>;

inline double default_tolerance(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-5 : 1e-8; }

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem,
                               const Patience& patience = {});
StrategyPtr direct_strategy(const MethodChoice& method, const SparsePtr& matrix);
StrategyPtr triangular_strategy(const SparsePtr& matrix);
StrategyPtr automatic_strategy(const SparsePtr& matrix);
/// Tries one method after another on a matrix in double precision, to the tolerance of the type `given`.
StrategyPtr fallback_strategy(const SparsePtr& matrix, DType given);
void require_finite(const SparsePtr& matrix);

/// For solve(A, b). It shares the matrix, where a Solver has a copy, and is kept until the matrix changes.
OperatorPtr solver_kept_with(const SparsePtr& matrix);

}  // namespace lacuna::detail
