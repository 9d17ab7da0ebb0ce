#pragma once

#include "dynamic/statements.hpp"
#include "lacuna/solve/linear_operator.hpp"

// The operators that solvers and preconditioners are made of.
namespace lacuna::detail {

/// Calls `apply` for each column, with contiguous vectors of `dtype`. If that is real, it gets the two parts
/// of a complex column in turn.
void apply_by_columns(DType dtype, const DenseState& in, const DenseState& out, const VectorFunction& apply);

/// Computes a matrix from the system's diagonal block. Its pattern may depend only on that block's pattern.
using FromValues = std::function<SparsePtr(const SparsePtr&)>;

/// Builds the matrix's fastest format, if it `may_copy` it. With `renew` it can be refreshed, which
/// overwrites the matrix's values.
OperatorPtr matrix_operator(const SparsePtr& matrix, std::string description, FromValues renew = {},
                            bool may_copy = true);

/// Throws Error if the operator has no adjoint.
OperatorPtr adjoint_operator(const OperatorPtr& given);

/// The product of square factors, the first of which is applied first.
OperatorPtr composed_operator(std::vector<AnyExpression> factors, Index size, std::string description);

/// The inverse of a block-diagonal matrix, from its factors.
class BlockInverse : public Operator {
 public:
  explicit BlockInverse(SolvePayload factors);

  void apply(const DensePtr& in, const DensePtr& out) override { solve_with(factors_, in, out); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override;
  OperatorPtr pinned() override;
  std::string describe() const override;

 protected:
  SolvePayload factors_;

 private:
  static void solve_with(const SolvePayload& factors, const DensePtr& in, const DensePtr& out);
};

}  // namespace lacuna::detail
