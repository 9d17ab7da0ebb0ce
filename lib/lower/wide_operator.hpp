#pragma once

#include "lacuna/ir/operator.hpp"

namespace lacuna::detail {

/// An operator that computes in double precision whatever its type, and so takes operands in that precision
/// too. It has an adjoint, and can't be captured.
class WideOperator : public Operator {
 public:
  using Operator::Operator;
};

}  // namespace lacuna::detail
