#pragma once

#include "lacuna/solve/methods.hpp"
#include "solve/krylov.hpp"
#include "solve/operators.hpp"

namespace lacuna::detail {

/// A way to solve one system, set up.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// x is a finite guess, and stays finite. b is finite and not 0.
  virtual SolveReport improve(AnyVector& x, const AnyVector& b) = 0;

  /// As Operator::refresh. It may keep `values`.
  virtual bool refresh(const SparsePtr& /*values*/) { return false; }

  /// What runs where, in sentences.
  virtual std::string describe() const = 0;

  /// The inverse, if applying it once needs no check.
  virtual OperatorPtr exact_inverse() const { return nullptr; }
};

using StrategyPtr = std::unique_ptr<Strategy>;

inline double default_tolerance(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-5 : 1e-8; }

inline double epsilon_of(DType dtype) { return real_of(dtype) == DType::f32 ? 0x1p-23 : 0x1p-52; }

StrategyPtr iterative_strategy(const MethodChoice& method, const KrylovProblem& problem);
StrategyPtr direct_strategy(const MethodChoice& method, const SparsePtr& matrix);
StrategyPtr triangular_strategy(const SparsePtr& matrix);
StrategyPtr automatic_strategy(const SparsePtr& matrix);
void require_finite(const SparsePtr& matrix);

/// It shares the matrix, where a Solver has a copy.
OperatorPtr solver_for_one_use(const SparsePtr& matrix);

}  // namespace lacuna::detail
