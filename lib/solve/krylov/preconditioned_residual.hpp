#pragma once

#include "solve/krylov/krylov.hpp"

namespace lacuna::detail {

/// z = M * r with the two reductions that CG needs, in as few passes as the preconditioner allows.
class PreconditionedResidual {
 public:
  struct Result {
    AnyExpression z;
    AnyExpression r_dot_z;
    AnyExpression r_norm;
  };

  PreconditionedResidual(const KrylovProblem& problem, const AnyVector& r);

  /// z may lack a constant factor, which changes none of CG's iterates.
  Result compute();

  /// The last z, with that factor.
  Krylov::Multiple last() const;

 private:
  const KrylovProblem& problem_;
  AnyVector r_;
  std::optional<MixedPrecisionCore> core_;
  AnyVector stored_;
};

}  // namespace lacuna::detail
