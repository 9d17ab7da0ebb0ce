#pragma once

#include "dynamic/any_expression.hpp"

namespace lacuna::detail {

/// What an operator was set up from, if that was done for a derivative. Nothing writes the matrix's operands.
struct Origin {
  enum class Of : std::uint8_t { inverse, least_squares, exponential, preconditioner };

  AnyExpression matrix;
  Of of = Of::inverse;
  double damp = 0;
  bool was_followed = false;  // By the tape that it was made on.
};

inline AnyExpression turned(const AnyExpression& matrix, bool transposed, bool conjugated) {
  const AnyExpression own = transposed ? AnyExpression(Op::transpose, {matrix}) : matrix;
  return conjugated ? AnyExpression(Op::conj, {own}) : own;
}

}  // namespace lacuna::detail
