#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/solve/methods.hpp"
#include "solve/krylov/convergence_rate.hpp"
#include "solve/krylov/krylov.hpp"
#include "solve/system/operators.hpp"

namespace lacuna::detail {

struct FactorOptions;
class Strategy;
using StrategyPtr = std::unique_ptr<Strategy>;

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

  /// The same with each column checked, where factors() is true. If it gives no report, x may hold anything.
  virtual std::optional<SolveReport> solve_all(const DensePtr& /*b*/, const DensePtr& /*x*/) {
    return std::nullopt;
  }

  /// A strategy for the adjoint matrix, which shares what it can, or null if this one will do. `kind` made
  /// the preconditioner. It is good until refresh().
  virtual StrategyPtr adjoint(const PreconditionerChoice& kind) = 0;

  virtual double log_determinant() = 0;

  /// Lets the next set-up have the factors' workspace. This strategy still works.
  virtual void release_factors() {}

  /// As Operator::refresh. It may keep `values`.
  virtual bool refresh(const SparsePtr& /*values*/) { return false; }

  /// What runs where, in sentences.
  virtual std::string describe() const = 0;

  virtual bool factors() const { return false; }

  /// The inverse, if applying it once needs no check.
  virtual OperatorPtr exact_inverse() const { return nullptr; }
};

inline double default_tolerance(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-5 : 1e-8; }

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem,
                               const StallLimit& stall_limit = {});
StrategyPtr direct_strategy(const SparsePtr& matrix, const FactorOptions& options);
StrategyPtr triangular_strategy(const SparsePtr& matrix);
StrategyPtr automatic_strategy(const SparsePtr& matrix, bool is_repeatable);
/// The same for a matrix that is known only by its product.
StrategyPtr automatic_strategy(DType dtype, const OperatorPtr& product);
/// Tries one method after another on a matrix in double precision, to the tolerance of the type `given`.
StrategyPtr fallback_strategy(const SparsePtr& matrix, DType given, bool is_repeatable);
/// `matrix` is the given one's selection by `order` on both sides.
struct Renumbered {
  Selection order;
  SparsePtr matrix;
};
/// Nothing unless a locality order pays.
std::optional<Renumbered> in_better_order(const SparsePtr& matrix);
/// Calls `set_up` with the matrix, or where that pays with the same in a locality order.
StrategyPtr in_best_order(const SparsePtr& matrix,
                          const std::function<StrategyPtr(const SparsePtr&)>& set_up);
void require_finite(const SparsePtr& matrix);

/// For solve(A, b). It shares the matrix, where a Solver has a copy, and is kept until the matrix changes.
OperatorPtr solver_kept_with(const SparsePtr& matrix);

}  // namespace lacuna::detail
