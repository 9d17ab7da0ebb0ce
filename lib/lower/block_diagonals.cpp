// Lowers Blocks, block-diagonal matrices and their solves.
#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/block_factors.hpp"
#include "storage/dense_moves.hpp"

namespace lacuna::detail {
namespace {

/// The blocks of a matrix for which is_block_diagonal holds, in `dtype`.
BlocksRef solved_blocks(ProgramBuilder& builder, const TreeNode& matrix, DType dtype, Flags flags) {
  Modifiers wanted{dtype, {}, flags};
  const TreeNode& node = unwrap(builder, matrix, wanted);
  if (has_coefficient(builder.tree(), node)) {
    const BlocksRef inner =
        solved_blocks(builder, *wrapped_operand(builder.tree(), node), dtype, wanted.flags);
    const BlocksSlot& blocks = *inner.slot;
    const DenseRef values = with_coefficient(builder, node, wanted.flags.conjugated,
                                             {blocks.values, {false, inner.flags.conjugated}},
                                             builder.column(dtype, blocks.values->rows));
    return blocks_as_type(
        builder,
        {std::make_shared<BlocksSlot>(BlocksSlot{blocks.shape_node, values.slot, blocks.layout}),
         {inner.flags.transposed, values.flags.conjugated}},
        dtype, wanted.weight);
  }
  return blocks_as_type(builder, {blocks_value(builder, builder.arg(node, 0)), wanted.flags}, dtype,
                        wanted.weight);
}

/// The same for SparseBlocks.
SparseSlotPtr solved_members(ProgramBuilder& builder, const TreeNode& matrix, DType dtype, Flags flags) {
  Modifiers wanted{dtype, {}, flags};
  const TreeNode& node = unwrap(builder, matrix, wanted);
  const SparseRef inner =
      has_coefficient(builder.tree(), node)
          ? with_coefficient(builder, node, wanted.flags.conjugated,
                             SparseRef{solved_members(builder, *wrapped_operand(builder.tree(), node), dtype,
                                                      wanted.flags)})
          : sparse_value(builder, builder.arg(node, 0)) ^ wanted.flags;
  if (inner.rows() != inner.cols())
    fail<ShapeError>("solve: the members are ", inner.rows(), " x ", inner.cols(), ", but must be square");
  return plain_sparse(builder, as_one(builder, {{wanted.weight, inner}}, dtype), dtype);
}

bool has_sparse_members(const Tree& tree, const TreeNode& matrix) {
  const TreeNode* operand = wrapped_operand(tree, matrix);
  return operand != nullptr ? has_sparse_members(tree, *operand) : tree.arg(matrix, 0).members.has_value();
}

BlockSolve with_blocks(ProgramBuilder& builder, const DenseSlotPtr& out, const DenseRef& right,
                       const TreeNode& matrix, DType dtype, Flags flags, int payload) {
  if (has_sparse_members(builder.tree(), matrix))
    return {out, right, {}, payload, dtype, {}, {}, solved_members(builder, matrix, dtype, flags), true};
  const BlocksRef blocks = solved_blocks(builder, matrix, dtype, flags);
  return {out, right, blocks, payload, dtype, builder.frame().block_shape(blocks.slot->shape_node)->bins};
}

void check_blocks(ProgramBuilder& builder, int payload) {
  builder.device().require_not_capturing(
      "wait to learn whether a block is singular (pass a BlockStatus instead)");
  builder.emit(Routine{"wait, and check for singular blocks", {}, {}, [=](Frame& frame) {
                         const auto& factors = frame.payload<SolvePayload>(payload).factors;
                         return singularity_check(
                             frame.device(), factors ? std::shared_ptr<BlockFlags>(factors, &factors->flags)
                                                     : frame.own_flags());
                       }});
}

}  // namespace

/// The blocks' values as one vector, with each block in `layout`.
DenseRef block_values(ProgramBuilder& builder, const BlocksSlotPtr& blocks, Layout layout) {
  if (blocks->layout == layout) return {blocks->values};
  const DenseSlotPtr out = builder.column(blocks->values->dtype, blocks->values->rows);
  builder.emit(Routine{"transpose blocks", out, {blocks->values}, [=](Frame& frame) -> Task {
                         frame.allocated(out);
                         return [&device = frame.device(), shape = frame.block_shape(blocks->shape_node),
                                 to = frame[out], from = frame[blocks->values]] {
                           transpose_blocks(device, *shape, to, from);
                         };
                       }});
  return {out};
}

BlocksSlotPtr blocks_value(ProgramBuilder& builder, const TreeNode& node) {
  if (node.op == Op::leaf) return blocks_as_type(builder, {builder.blocks_leaf(node)}, node.dtype).slot;
  // The first operand's layout saves a transposition.
  const TreeNode* operand = &node;
  while (is_elementwise(operand->op)) {
    int number = 0;
    while (builder.arg(*operand, number).kind != Kind::blocks) ++number;
    operand = &builder.arg(*operand, number);
  }
  BlocksSlotPtr value = std::make_shared<BlocksSlot>(
      BlocksSlot{builder.number_of(node), builder.column(node.dtype, node.rows),
                 operand->op == Op::leaf ? builder.blocks_leaf(*operand)->layout : Layout::row_major});
  const Layout outer = std::exchange(builder.block_layout, value->layout);
  dense_into(builder, node, {value->values});
  builder.block_layout = outer;
  return value;
}

BlocksRef blocks_as_type(ProgramBuilder& builder, BlocksRef blocks, DType dtype, const Weight& weight) {
  const BlocksSlot& given = *blocks.slot;
  if (given.values->dtype == dtype && weight.is_one()) return blocks;
  DenseRef values = as_type(builder, {given.values}, dtype);
  if (!weight.is_one()) {
    values.flags.conjugated = std::exchange(blocks.flags.conjugated, false);
    values = value_of(builder, {{}, only(values, weight)}, dtype, values.rows(), 1);
  }
  return {std::make_shared<BlocksSlot>(BlocksSlot{given.shape_node, values.slot, given.layout}),
          blocks.flags};
}

SparseRef sparse_blocks(ProgramBuilder& builder, const TreeNode& node) {
  const BlocksSlotPtr blocks = blocks_value(builder, builder.arg(node, 0));
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  builder.emit(Routine{"block-diagonal pattern", out, {}, [=](Frame& frame) -> Task {
                         frame[out].adopt(
                             block_diagonal_pattern(frame.device(), *frame.block_shape(blocks->shape_node)));
                         return {};
                       }});
  builder.emit(Sum{{out->values}, only(block_values(builder, blocks, Layout::row_major))});
  return {out};
}

void diagonal_blocks_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const auto emit = [&](const auto& source) {
    builder.emit(Routine{
        "diagonal blocks",
        out,
        {source.slot},
        [=, number = builder.number_of(node), layout = builder.block_layout](Frame& frame) -> Task {
          frame.allocated(out);
          return [&device = frame.device(), shape = frame.block_shape(number), layout, to = frame[out],
                  from = frame.lookup(source)] { sample_blocks(device, *shape, layout, to, from); };
        }});
  };
  const TreeNode& matrix = builder.arg(node, 0);
  if (matrix.kind == Kind::sparse) {
    emit(sparse_value(builder, matrix));
  } else {
    emit(dense_value(builder, matrix));
  }
}

void solve_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const auto& payload = node.held<SolvePayload>();
  const int number = builder.number_of(node);
  const DenseRef right =
      without_conjugate(builder, as_type(builder, dense_value(builder, builder.arg(node, 0)), node.dtype));
  if (payload.factors) {
    return builder.emit(BlockSolve{out,
                                   right,
                                   {nullptr, {payload.transposed, payload.conjugated}},
                                   number,
                                   payload.factors->dtype,
                                   payload.factors->shape->bins,
                                   {},
                                   {},
                                   payload.factors->sparse != nullptr});
  }
  const TreeNode& matrix = builder.arg(node, 1);
  builder.emit(
      with_blocks(builder, out, right, matrix, matrix_type_for(matrix.dtype, node.dtype), {}, number));
  if (!payload.status) check_blocks(builder, number);
}

void factor_into(ProgramBuilder& builder, const TreeNode& node, int payload) {
  const auto& target = builder.frame().payload<SolvePayload>(payload);
  builder.emit(with_blocks(builder, nullptr, {}, node, target.factors->dtype,
                           {target.transposed, target.conjugated}, payload));
  if (!target.status) check_blocks(builder, payload);
}

}  // namespace lacuna::detail
