// Steps through the nodes that only scale, transpose or conjugate, and gathers what they do.
#include "lower/rules.hpp"

namespace lacuna::detail {

bool has_coefficient(const Tree& tree, const TreeNode& node) {
  return (node.op == Op::multiply && !is_array(tree.arg(node, 0).kind)) ||
         ((node.op == Op::multiply || node.op == Op::divide) && !is_array(tree.arg(node, 1).kind));
}

const TreeNode* wrapped_operand(const Tree& tree, const TreeNode& node) {
  if (!is_array(node.kind) || node.arg_count == 0) return nullptr;
  const TreeNode& first = tree.arg(node, 0);
  if (has_coefficient(tree, node)) return is_array(first.kind) ? &first : &tree.arg(node, 1);
  const bool wraps = node.op == Op::transpose || node.op == Op::conj || node.op == Op::negate ||
                     (node.op == Op::cast && node.dtype == first.dtype);
  return wraps ? &first : nullptr;
}

const TreeNode& coefficient_of(const Tree& tree, const TreeNode& node) {
  return tree.arg(node, is_array(tree.arg(node, 0).kind) ? 1 : 0);
}

const TreeNode& unwrap(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted) {
  const TreeNode* operand = wrapped_operand(builder.tree(), node);
  if (operand == nullptr) return node;
  if (node.arg_count == 2) {
    if (node.op == Op::divide || !can_share_a_pass(node, wanted)) return node;
    weigh(builder, wanted, coefficient_of(builder.tree(), node));
  }
  if (node.op == Op::negate) wanted.weight.sign = -wanted.weight.sign;
  wanted.flags = wanted.flags ^ Flags { node.op == Op::transpose, node.op == Op::conj };
  return unwrap(builder, *operand, wanted);
}

bool is_destination(const ProgramBuilder& builder, const TreeNode& node, Flags flags) {
  if (node.op != Op::leaf || !is_array(node.kind)) return false;
  return builder.frame().is_destination(
      {node.kind == Kind::sparse ? builder.sparse_leaf(node)->values : builder.dense_leaf(node), flags});
}

void weigh(ProgramBuilder& builder, Modifiers& wanted, const TreeNode& coefficient) {
  if (coefficient.kind == Kind::number) {
    wanted.weight.number = {builder.number_of(coefficient), coefficient.number() == 0.0,
                            wanted.flags.conjugated};
    return;
  }
  const DenseRef given = dense_value(builder, coefficient) ^ Flags { false, wanted.flags.conjugated };
  wanted.weight.scalar =
      without_conjugate(builder, as_type(builder, given, matrix_type_for(coefficient.dtype, wanted.dtype)))
          .slot;
}

DenseRef with_coefficient(ProgramBuilder& builder, const TreeNode& node, bool conjugated,
                          const DenseRef& value, const DenseSlotPtr& out) {
  const Flags around{false, conjugated};
  builder.emit(Map{{out},
                   node.op,
                   {{value ^ around}, coefficient_operand(builder, coefficient_of(builder.tree(), node))}});
  return {out, around};
}

SparseRef with_coefficient(ProgramBuilder& builder, const TreeNode& node, bool conjugated,
                           const SparseRef& value) {
  const SparseSlotPtr out = shaped_like(builder, value.slot, promote(node.dtype, value.slot->dtype()));
  const DenseRef values = with_coefficient(
      builder, node, conjugated, {value.slot->values, {false, value.flags.conjugated}}, out->values);
  return {out, {value.flags.transposed, values.flags.conjugated}};
}

}  // namespace lacuna::detail
