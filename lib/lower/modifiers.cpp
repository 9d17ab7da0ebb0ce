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

const TreeNode& unwrap(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted) {
  const TreeNode* operand = wrapped_operand(builder.tree(), node);
  if (operand == nullptr) return node;
  if (node.arg_count == 2)
    weigh(builder, wanted, builder.arg(node, operand == &builder.arg(node, 0) ? 1 : 0),
          node.op == Op::divide);
  if (node.op == Op::negate) wanted.weight.sign = -wanted.weight.sign;
  wanted.flags = wanted.flags ^ Flags { node.op == Op::transpose, node.op == Op::conj };
  return unwrap(builder, *operand, wanted);
}

void weigh(ProgramBuilder& builder, Modifiers& wanted, const TreeNode& coefficient, bool divides) {
  Weight& weight = wanted.weight;
  if (coefficient.kind == Kind::number) {
    weight.numbers.push_back(
        {builder.number_of(coefficient), class_of(coefficient.number()), wanted.flags.conjugated, divides});
    return;
  }
  const DenseRef given = dense_value(builder, coefficient) ^ Flags { false, wanted.flags.conjugated };
  DenseSlotPtr scalar =
      without_conjugate(builder, as_type(builder, given, matrix_type_for(coefficient.dtype, wanted.dtype)))
          .slot;
  if (weight.scalar) {
    const DenseSlotPtr both = builder.temporary(promote(scalar->dtype, weight.scalar->dtype), 1, 1);
    builder.emit(
        Map{{both}, divides == weight.divides ? Op::multiply : Op::divide, {{{weight.scalar}}, {{scalar}}}});
    weight.scalar = both;
  } else {
    weight.scalar = std::move(scalar);
    weight.divides = divides;
  }
}

}  // namespace lacuna::detail
