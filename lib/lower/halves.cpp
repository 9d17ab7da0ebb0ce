// Operands in half precision. A tree's nodes have arithmetic types, so only slots show that an array holds 16
// bits. Most rules get a widened copy from dense_value() or sparse_value(). Those here serve the kernels that
// read 16 bits.
#include "backend/half_product.hpp"
#include "formats/packed_copies.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

bool only_views(const Tree& tree, const TreeNode& node) {
  return node.op == Op::transpose || node.op == Op::conj || node.op == Op::reshape ||
         node.op == Op::flatten || node.op == Op::repeat_rows ||
         (node.op == Op::cast && node.dtype == tree.arg(node, 0).dtype);
}

/// The node under the signs, transposes and coefficients.
const TreeNode& bare(const Tree& tree, const TreeNode& node) {
  const TreeNode* operand = wrapped_operand(tree, node);
  return operand != nullptr ? bare(tree, *operand) : node;
}

}  // namespace

DType storage_of(const ProgramBuilder& builder, const TreeNode& node) {
  if (node.kind == Kind::number || node.kind == Kind::sparse) return node.dtype;
  if (node.op == Op::leaf) return builder.dense_leaf(node)->dtype;
  return only_views(builder.tree(), node) ? storage_of(builder, builder.arg(node, 0)) : node.dtype;
}

DType common_storage(const ProgramBuilder& builder, std::initializer_list<const TreeNode*> nodes,
                     DType dtype) {
  const DType first = storage_of(builder, **nodes.begin());
  const auto agrees = [&](const TreeNode* node) { return storage_of(builder, *node) == first; };
  return arithmetic_type_of(first) == dtype && std::ranges::all_of(nodes, agrees) ? first : dtype;
}

DenseRef as_stored(ProgramBuilder& builder, const TreeNode& node) {
  if (node.op == Op::leaf && node.kind == Kind::blocks)
    return block_values(builder, builder.blocks_leaf(node), builder.block_layout);
  if (node.op == Op::leaf && node.kind != Kind::sparse) return {builder.dense_leaf(node)};
  if (!is_half(storage_of(builder, node))) return dense_value(builder, node);
  const DenseRef operand = as_stored(builder, builder.arg(node, 0));
  if (node.op == Op::transpose) return operand ^ transposing;
  return node.op == Op::conj || node.op == Op::cast ? operand : rearranged(builder, node, operand);
}

DenseRef with_whole_rows(ProgramBuilder& builder, const DenseRef& value, DType dtype) {
  if (value.cols() <= 1 || strides_of(value).col_stride == 1) return as_type(builder, value, dtype);
  const DenseSlotPtr packed = builder.temporary(dtype, value.rows(), value.cols(), Layout::row_major);
  builder.emit(Sum{{packed}, only(value.slot->dtype == dtype ? value : as_type(builder, value, dtype))});
  return {packed};
}

const TreeNode& before_rounding_to(const Tree& tree, const TreeNode& node, DType dtype) {
  if (!is_half(dtype)) return node;
  const bool changes_nothing = node.op == rounding_to(dtype) || node.op == Op::cast;
  return changes_nothing && tree.arg(node, 0).dtype == node.dtype
             ? before_rounding_to(tree, tree.arg(node, 0), dtype)
             : node;
}

bool is_half_product(const ProgramBuilder& builder, const TreeNode& node) {
  if (node.op != Op::product || node.dtype != DType::f32 || node.kind != Kind::matrix || node.cols < 2 ||
      !builder.device().info().is_gpu || !is_half(storage_of(builder, builder.arg(node, 1))))
    return false;
  const TreeNode& matrix = bare(builder.tree(), builder.arg(node, 0));
  return matrix.kind == Kind::sparse && matrix.op != Op::block_diagonal &&
         !has_product(builder.tree(), matrix);
}

bool half_product_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  if (!is_half_product(builder, node)) return false;
  const DType stored = storage_of(builder, builder.arg(node, 1));
  if (out->dtype != node.dtype && out->dtype != stored) return false;
  const SparseAddend left = weighted_sparse(builder, builder.arg(node, 0), {node.dtype});
  const DenseRef right = with_whole_rows(builder, as_stored(builder, builder.arg(node, 1)), stored);
  const auto prepare = [=](Frame& frame, const DenseState& to) -> Task {
    if (to.rows == 0) return {};
    const Traversal traversal = plain_traversal(frame[left.source.slot], left.source.flags.transposed);
    const Edges edges{*traversal.pattern, std::get<CsrMatrix>(traversal.view).values};
    const Task task =
        multiply_halves(frame.device(), edges, frame.multiplier(left.weight), frame.oriented(right), to);
    return [task, traversal] { task(); };  // A graph that keeps the task keeps what it reads.
  };
  emit_writing(builder, "CSR SpMM in half precision", out, {left.source, right}, prepare);
  return true;
}

}  // namespace lacuna::detail
