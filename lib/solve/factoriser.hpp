#pragma once

#include "solve/strategy.hpp"

namespace lacuna::detail {

/// Gives an operator that applies the inverse to rounding, or throws SingularError. One that factors on a GPU
/// can take the place of these.
using Factoriser = OperatorPtr (*)(const SparsePtr& matrix);

OperatorPtr host_lu(const SparsePtr& matrix);
OperatorPtr host_cholesky(const SparsePtr& matrix);

/// What the pattern of the non-zero entries says about a factorisation.
struct FactorCost {
  bool is_structurally_singular;
  double operations;  // An estimate of the multiply-adds, which stops counting beyond `most_operations`.
};

FactorCost factor_cost(const SparsePtr& matrix, double most_operations);

}  // namespace lacuna::detail
