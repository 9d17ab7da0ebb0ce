// Lowers Blocks, block-diagonal matrices and their solves.
#include "plan/lookups.hpp"
#include "plan/lowering.hpp"
#include "portable/dense_moves.hpp"

namespace lacuna::detail {

/// The blocks' values as one vector, with each block in `layout`.
DenseRef Lowering::block_values(const BlocksPtr& blocks, Layout layout) {
  if (blocks->layout == layout) return {blocks->values};
  const DensePtr out = dense_shape(blocks->values->dtype, blocks->values->rows, 1);
  program_.emplace_back(Routine{"transpose blocks", out, {blocks->values}, [=](Backend& backend) -> Task {
                                  allocate(backend.device(), *out);
                                  return [&device = backend.device(), shape = blocks->shape, to = *out,
                                          from = *blocks->values] {
                                    transpose_blocks(device, *shape, to, from);
                                  };
                                }});
  return {out};
}

BlocksPtr Lowering::blocks_value(const TreeNode& node) {
  if (node.op == Op::leaf) return leaf_state<BlocksState>(node);
  // The first operand's layout saves a transposition.
  const TreeNode* operand = &node;
  while (is_elementwise(operand->op)) {
    int number = 0;
    while (arg(*operand, number).kind != Kind::blocks) ++number;
    operand = &arg(*operand, number);
  }
  BlocksPtr value =
      blocks_shape(node.dtype, node.block_shape,
                   operand->op == Op::leaf ? leaf_state<BlocksState>(*operand)->layout : Layout::row_major);
  const Layout outer = std::exchange(block_layout_, value->layout);
  dense_into(node, {value->values});
  block_layout_ = outer;
  return value;
}

BlocksRef Lowering::blocks_as_type(BlocksRef blocks, DType dtype, const Weight& weight) {
  const BlocksState& given = *blocks.state;
  if (given.values->dtype == dtype && weight.is_one()) return blocks;
  DenseRef values = as_type({given.values}, dtype);
  if (!weight.is_one()) {
    values.flags.conjugated = std::exchange(blocks.flags.conjugated, false);
    values = value_of({{}, only(values, weight)}, dtype, values.rows(), 1);
  }
  return {std::make_shared<BlocksState>(BlocksState{given.shape, values.state, given.layout}), blocks.flags};
}

/// The blocks of a matrix for which is_block_diagonal holds, in `dtype`.
BlocksRef Lowering::solved_blocks(const TreeNode& matrix, DType dtype, Flags flags) {
  Wanted wanted{dtype, {}, flags};
  const TreeNode& node = unwrap(matrix, wanted);
  return blocks_as_type({blocks_value(arg(node, 0)), wanted.flags}, dtype, wanted.weight);
}

SparseRef Lowering::sparse_blocks(const TreeNode& node) {
  const BlocksPtr blocks = blocks_value(arg(node, 0));
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  program_.emplace_back(Routine{"block-diagonal pattern", out, {}, [=](Backend& backend) -> Task {
                                  out->adopt(block_diagonal_pattern(backend.device(), *blocks->shape));
                                  return {};
                                }});
  program_.emplace_back(Sum{{out->values}, only(block_values(blocks, Layout::row_major))});
  return {out};
}

void Lowering::diagonal_blocks_into(const TreeNode& node, const DensePtr& out) {
  const auto emit = [&](const auto& source) {
    program_.emplace_back(
        Routine{"diagonal blocks",
                out,
                {source.state},
                [=, shape = node.block_shape, layout = block_layout_](Backend& backend) -> Task {
                  allocate(backend.device(), *out);
                  return [&device = backend.device(), shape, layout, to = *out, from = lookup_in(source)] {
                    sample_blocks(device, *shape, layout, to, from);
                  };
                }});
  };
  const TreeNode& matrix = arg(node, 0);
  if (matrix.kind == Kind::sparse) {
    emit(sparse_value(matrix));
  } else {
    emit(dense_value(matrix));
  }
}

void Lowering::solve_into(const TreeNode& node, const DensePtr& out) {
  const auto& payload = *static_cast<const SolvePayload*>(node.payload);
  BlockSolve solve{out,
                   without_conjugate(as_type(dense_value(arg(node, 0)), node.dtype)),
                   {},
                   payload.factors,
                   payload.status};
  if (payload.factors) {
    solve.matrix.flags = {payload.transposed, payload.conjugated};
    program_.emplace_back(std::move(solve));
    return;
  }
  const TreeNode& matrix = arg(node, 1);
  solve.matrix = solved_blocks(matrix, matrix_type_for(matrix.dtype, node.dtype), {});
  if (!solve.flags) solve.flags = std::make_shared<BlockFlags>();
  const std::shared_ptr<BlockFlags> flags = solve.flags;
  program_.emplace_back(std::move(solve));
  if (!payload.status) check_blocks(flags);
}

void Lowering::factor_into(const TreeNode& node, const std::shared_ptr<BlockFactors>& factors, Flags flags,
                           const std::shared_ptr<BlockFlags>& status) {
  const std::shared_ptr<BlockFlags> own_flags(factors, &factors->flags);
  program_.emplace_back(BlockSolve{nullptr, {}, solved_blocks(node, factors->dtype, flags), factors, status});
  if (!status) check_blocks(own_flags);
}

void Lowering::check_blocks(const std::shared_ptr<BlockFlags>& flags) {
  device_.require_not_capturing("wait to learn whether a block is singular (pass a BlockStatus instead)");
  program_.emplace_back(Routine{"wait, and check for singular blocks", {}, {}, [=](Backend& backend) {
                                  return singularity_check(backend.device(), flags);
                                }});
}

}  // namespace lacuna::detail
