#pragma once

#include "solve/strategy.hpp"

namespace lacuna::detail {

/// A direct method in its three stages: analyse once for a pattern, factor for each set of values, and solve
/// through the operator that factoring gives.
class Factoriser {
 public:
  virtual ~Factoriser() = default;

  virtual void analyse(const Pattern& pattern) = 0;

  /// The operator applies the inverse to rounding, and stays valid after later calls. Throws SingularError.
  virtual OperatorPtr factor(const SparsePtr& matrix) = 0;
};

/// What the pattern of the non-zero entries says about a factorisation.
struct FactorCost {
  bool is_structurally_singular;
  double operations;  // An estimate of the multiply-adds, which stops counting beyond `most_operations`.
};

FactorCost factor_cost(const SparsePtr& matrix, double most_operations);

}  // namespace lacuna::detail
