#pragma once

#include "lower/program_builder.hpp"

// The kinds of statement. Each adds the operations that compute a node to the builder's program.
namespace lacuna::detail {

/// Computes the subexpressions that several kernels need, once, and returns the root. It comes first.
const TreeNode& compute_shared_nodes(ProgramBuilder& builder);

void dense_into(ProgramBuilder& builder, const TreeNode& node, Output output);
void sparse_into(ProgramBuilder& builder, const TreeNode& node, const SparseSlotPtr& destination);
void reduce_into(ProgramBuilder& builder, const TreeNode& node, ReduceOp op, DenseSlotPtr scalar);

/// Combines the node with out(selections). `selections` is the number of a payload.
void scatter_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out, int selections,
                  Combine combine);

/// Factors a block-diagonal matrix into the SolvePayload with this number.
void factor_into(ProgramBuilder& builder, const TreeNode& node, int payload);

}  // namespace lacuna::detail
