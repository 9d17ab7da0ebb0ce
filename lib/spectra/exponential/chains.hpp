#pragma once

#include "dynamic/vectors.hpp"

namespace lacuna::detail {

using StepInverse = std::function<void(const AnyExpression&, const DensePtr&)>;
using InverseFactory = std::function<StepInverse(const SparsePtr&)>;

/// Positive for each column that isn't one of a Markov generator, whose rates add up to 0.
AnyVector generator_misfit(const SparsePtr& matrix);

/// The connected parts of a matrix that are fast Markov chains, whose rows or columns add up to 0. Rounding
/// would lose the I in I - c * A, which alone keeps it from being singular. So one state of each chain gets a
/// leak, and Sherman and Morrison's formula takes that back, with a factor from what the chain conserves.
class FastChains {
 public:
  /// Nothing if there are none. Waits.
  static std::optional<FastChains> in(const SparsePtr& matrix, const InverseFactory& inverse_of);

  /// `shifted` is I - c * A.
  StepInverse inverse(const SparsePtr& shifted, double c, const InverseFactory& inverse_of) const;
  /// Removes from the residual of x the rounding that would change the chains' conserved sums.
  void mend(AnyVector& residual, const AnyVector& b_less_x) const;

 private:
  FastChains(const SparsePtr& matrix, const InverseFactory& inverse_of, const std::vector<Index>& part_of,
             const std::vector<double>& speeds, const std::vector<bool>& keeps_sum);

  // These three have a row for each part.
  SparsePtr members_;
  SparsePtr sums_;     // The part's members, if its columns add up to 0.
  SparsePtr grounds_;  // The state that leaks, if its rows do instead.
  AnyVector leaks_;
  AnyVector has_residual_;  // 1 where the rates are slow enough for a residual to exceed rounding.
};

}  // namespace lacuna::detail
