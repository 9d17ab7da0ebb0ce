#pragma once

#include "lacuna/eval/tree.hpp"

namespace lacuna::detail {

/// Assigns a vector of the right size, and reduces the result into `scalar`, in the same kernel if it can.
void evaluate_and_reduce(const Tree& tree, const DensePtr& destination, ReduceOp op, const DensePtr& partner,
                         const DensePtr& scalar);

}  // namespace lacuna::detail
