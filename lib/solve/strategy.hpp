#pragma once

#include "lacuna/solve/methods.hpp"
#include "solve/algebra.hpp"

namespace lacuna::detail {

/// A way to solve one system, set up.
class Strategy {
 public:
  virtual ~Strategy() = default;

  /// x is a finite guess, and stays finite. b is finite and not 0.
  virtual SolveReport improve(Column& x, const Column& b) = 0;

  /// What runs where, in sentences.
  virtual std::string describe() const = 0;

  /// The inverse, if applying it once needs no check.
  virtual OperatorPtr exact_inverse() const { return nullptr; }
};

using StrategyPtr = std::unique_ptr<Strategy>;

inline double default_tolerance(DType dtype) { return real_of(dtype) == DType::f32 ? 1e-5 : 1e-8; }

inline double epsilon_of(DType dtype) { return real_of(dtype) == DType::f32 ? 0x1p-23 : 0x1p-52; }

inline const char* name_of(MethodKind kind) {
  return std::array{"", "CG", "MINRES", "BiCGSTAB", "GMRES", "LU", "Cholesky"}.at(
      static_cast<std::size_t>(kind));
}

/// `preconditioner` may be null.
StrategyPtr iterative_strategy(const MethodChoice& method, DType dtype, const OperatorPtr& matrix,
                               const OperatorPtr& preconditioner);
StrategyPtr direct_strategy(MethodKind kind, const SparsePtr& matrix);
StrategyPtr triangular_strategy(const SparsePtr& matrix);
StrategyPtr automatic_strategy(const SparsePtr& matrix);
std::string automatic_rule();
void require_finite(const SparsePtr& matrix);

/// It shares the matrix, where a Solver has a copy.
OperatorPtr solver_for_one_use(const SparsePtr& matrix);

/// Builds the matrix's fastest layout.
OperatorPtr matrix_operator(const SparsePtr& matrix, std::string description);

/// The product of the factors, the first of which is applied first.
OperatorPtr composed_operator(std::vector<Value> factors, Index size, std::string description);

}  // namespace lacuna::detail
