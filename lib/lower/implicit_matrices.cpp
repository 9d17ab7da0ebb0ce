// Lowers products with matrices that are far larger than their operands, without forming them.
#include "lacuna/ir/type_rules.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

/// A dense matrix times or over a repeated vector, element by element.
struct RepeatedScale {
  const TreeNode* matrix;
  const TreeNode* vector;
  bool scales_columns;
};

std::optional<RepeatedScale> repeated_scale(const Tree& tree, const TreeNode& node) {
  if (node.kind != Kind::matrix || (node.op != Op::multiply && node.op != Op::divide)) return std::nullopt;
  for (const int k : {1, 0}) {
    const TreeNode& scale = tree.arg(node, k);
    const TreeNode& bare = scale.op == Op::transpose ? tree.arg(scale, 0) : scale;
    if (bare.op == Op::repeat_rows && (k == 1 || node.op == Op::multiply))
      return RepeatedScale{&tree.arg(node, 1 - k), &tree.arg(bare, 0), &bare == &scale};
  }
  return std::nullopt;
}

DenseRef vector_with(ProgramBuilder& builder, const TreeNode& vector, const Modifiers& wanted) {
  return as_type(builder, dense_value(builder, vector), wanted.dtype) ^
         Flags { false, wanted.flags.conjugated };
}

/// The operand has three indices: one for each factor, and its column. Each product moves the index that it
/// has used to the other end, so that the next finds its own in place. The factor that leaves less goes
/// first.
DenseRef kron_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                    const DenseRef& right) {
  const auto extents = [&](const TreeNode& factor) {
    return wanted.flags.transposed ? Extents{factor.cols, factor.rows} : Extents{factor.rows, factor.cols};
  };
  const TreeNode& outer = builder.arg(node, 0);
  const TreeNode& inner = builder.arg(node, 1);
  const Extents a = extents(outer);
  const Extents b = extents(inner);
  const Index width = right.cols();
  if (a.rows * b.cols <= b.rows * a.cols) {
    const auto step = [&](const TreeNode& factor, const DenseRef& block, Index rows, Index cols) {
      return matrix_times(builder, factor, wanted, in_shape(builder, block, rows, cols), Layout::col_major) ^
             transposing;
    };
    const DenseRef half = step(outer, right, a.cols, b.cols * width);
    return in_shape(builder, step(inner, half, b.cols, width * a.rows), width, a.rows * b.rows) ^ transposing;
  }
  const auto step = [&](const TreeNode& factor, const DenseRef& block, Index rows, Index cols) {
    return matrix_times(builder, factor, wanted, in_shape(builder, block, rows, cols) ^ transposing,
                        Layout::row_major);
  };
  const DenseRef half = step(inner, right ^ transposing, width * a.cols, b.cols);
  return in_shape(builder, step(outer, half, b.rows * width, a.cols), a.rows * b.rows, width);
}

/// It is a column of ones times a row.
DenseRef repeated_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                        const DenseRef& right) {
  DenseRef column = ones(builder, wanted.dtype, node.rows);
  DenseRef row = vector_with(builder, builder.arg(node, 0), wanted);
  if (wanted.flags.transposed) std::swap(column, row);
  const DenseRef dots =
      value_of(builder, {{}, {Product{{}, row ^ transposing, right}}}, wanted.dtype, 1, right.cols());
  return value_of(builder, {{}, {Product{{}, column, dots}}}, wanted.dtype, column.rows(), right.cols());
}

DenseRef scaled_times(ProgramBuilder& builder, Op op, const RepeatedScale& scale, const Modifiers& wanted,
                      const DenseRef& right) {
  const auto scaled_rows = [&](const DenseRef& block) {
    const DenseRef factors =
        as_each_row(builder, vector_with(builder, *scale.vector, wanted), block.cols()) ^ transposing;
    const DenseSlotPtr out = builder.temporary(wanted.dtype, block.rows(), block.cols());
    builder.emit(Map{{out}, op, {{block}, {factors}}});
    return DenseRef{out};
  };
  return scale.scales_columns != wanted.flags.transposed
             ? matrix_times(builder, *scale.matrix, wanted, scaled_rows(right))
             : scaled_rows(matrix_times(builder, *scale.matrix, wanted, right));
}

}  // namespace

bool is_implicit(const Tree& tree, const TreeNode& node) {
  if (!rules::is_matrix(node.kind)) return false;
  if (node.kind == Kind::sparse || node.op == Op::repeat_rows || node.op == Op::kron) return true;
  if (const TreeNode* operand = wrapped_operand(tree, node)) return is_implicit(tree, *operand);
  if (const auto scale = repeated_scale(tree, node)) return is_implicit(tree, *scale->matrix);
  if (node.op == Op::product && tree.arg(node, 0).cols == 1) return true;
  return (is_sum(node) || node.op == Op::product) && is_implicit(tree, tree.arg(node, 0)) &&
         is_implicit(tree, tree.arg(node, 1));
}

bool has_large_term(const Tree& tree, const TreeNode& node) {
  if (!rules::is_matrix(node.kind)) return false;
  if (node.op == Op::product || node.op == Op::kron || node.op == Op::linear_operator) return true;
  if (node.kind == Kind::matrix && is_implicit(tree, node)) return true;
  if (const TreeNode* operand = wrapped_operand(tree, node)) return has_large_term(tree, *operand);
  return is_sum(node) && node.kind == Kind::sparse &&
         (has_large_term(tree, tree.arg(node, 0)) || has_large_term(tree, tree.arg(node, 1)));
}

std::optional<DenseRef> implicit_times(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                                       const DenseRef& right) {
  if (node.rows * node.cols == 0 || right.cols() == 0 || !is_implicit(builder.tree(), node))
    return std::nullopt;
  if (node.op == Op::kron) return kron_times(builder, node, wanted, right);
  if (node.op == Op::repeat_rows) return repeated_times(builder, node, wanted, right);
  const auto scale = repeated_scale(builder.tree(), node);
  return scale ? std::optional(scaled_times(builder, node.op, *scale, wanted, right)) : std::nullopt;
}

}  // namespace lacuna::detail
