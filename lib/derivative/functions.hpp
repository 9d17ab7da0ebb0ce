#pragma once

#include "dynamic/functions.hpp"

// The derivatives of the element-wise functions, from their table.
namespace lacuna::detail::derivative {

/// Whether it is a function whose derivative is 0 wherever it has one.
bool is_flat(Op op);

/// Each operand's gradient, from the result's. It is the number 0 where there is none.
std::vector<AnyExpression> operand_gradients(Op function, std::span<const AnyExpression> operands,
                                             const AnyExpression& gradient);

}  // namespace lacuna::detail::derivative
