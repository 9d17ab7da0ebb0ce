#pragma once

#include <string>

#include "lacuna/ir/tree.hpp"

// The statements that a tree's root can be part of. They run on the current context.
namespace lacuna::detail {

void evaluate(const Tree& tree, const DensePtr& destination);
void evaluate(const Tree& tree, const SparsePtr& destination);
void evaluate(const Tree& tree, const BlocksPtr& destination);

/// Combines the root with destination(chosen). A number or a scalar stands for every element.
void evaluate_selected(const Tree& tree, const DensePtr& destination, const Selections& chosen,
                       Combine combine);

std::string explain(const Tree& tree, const DensePtr& destination);
std::string explain(const Tree& tree, const SparsePtr& destination);
std::string explain(const Tree& tree, const BlocksPtr& destination);

/// For a dot product the root is the operands' element-wise product, which isn't formed.
DensePtr reduce(const Tree& tree, ReduceOp op, DType result_type);

/// Factors the root into `use.factors`. Without a status, throws SingularError and changes nothing.
void factor_blocks(const Tree& tree, const SolvePayload& use, const std::shared_ptr<BlockFlags>& status);

}  // namespace lacuna::detail
