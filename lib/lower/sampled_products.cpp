// Lowers hadamard(A, U * V) to a product at A's entries alone.
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

bool is_dense_product(const Tree& tree, const TreeNode& node) {
  if (const TreeNode* operand = wrapped_operand(tree, node)) return is_dense_product(tree, *operand);
  return node.op == Op::product && is_dense(tree.arg(node, 0).kind) && is_dense(tree.arg(node, 1).kind);
}

}  // namespace

/// Nothing if the node has another form. Adds coefficients to `wanted`, and leaves its flags to the caller.
std::optional<SparseRef> sampled_product(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted) {
  if (node.op != Op::multiply) return std::nullopt;
  const int dense = is_dense_product(builder.tree(), builder.arg(node, 0)) ? 0 : 1;
  if (!is_dense_product(builder.tree(), builder.arg(node, dense))) return std::nullopt;

  const Flags outer = wanted.flags;
  // Coefficients that the weight can't take are applied to the entries, from the innermost outwards.
  std::vector<std::pair<const TreeNode*, bool>> coefficients;
  const TreeNode* below = &unwrap(builder, builder.arg(node, dense), wanted);
  while (has_coefficient(builder.tree(), *below)) {
    coefficients.emplace(coefficients.begin(), below, wanted.flags.conjugated != outer.conjugated);
    below = &unwrap(builder, *wrapped_operand(builder.tree(), *below), wanted);
  }
  const TreeNode& product = *below;
  const Flags inner = wanted.flags;
  // Both operands get one contiguous row for each row or column of the result.
  const auto rows_of = [&](int number, Flags more) {
    wanted.flags = inner;
    const TreeNode& bare = unwrap(builder, builder.arg(product, number), wanted);
    DenseRef value = as_type(builder, dense_value(builder, bare) ^ wanted.flags ^ outer ^ more, node.dtype);
    if (value.cols() <= 1 || strides_of(value).col_stride == 1) return value;
    const DenseSlotPtr packed = builder.temporary(node.dtype, value.rows(), value.cols(), Layout::row_major);
    builder.emit(Sum{{packed}, only(value)});
    return DenseRef{packed};
  };
  const bool swapped = inner.transposed != outer.transposed;
  const DenseRef left = rows_of(swapped ? 1 : 0, {});
  const DenseRef right = rows_of(swapped ? 0 : 1, transposing);

  const SparseSlotPtr mask =
      plain_sparse(builder, sparse_value(builder, builder.arg(node, 1 - dense)), node.dtype);
  const SparseSlotPtr out = shaped_like(builder, mask, node.dtype);
  builder.emit(Routine{"sampled product", out, {mask, left.slot, right.slot}, [=](Frame& frame) -> Task {
                         const DenseState& values = frame.allocated(out->values);
                         if (values.rows == 0) return {};
                         return frame.backend().products().sampled_product({frame[mask].pattern->csr,
                                                                            {frame[mask->values].data},
                                                                            frame.strided(left),
                                                                            frame.strided(right),
                                                                            left.cols(),
                                                                            values.data,
                                                                            values.dtype});
                       }});
  SparseRef result{out};
  for (const auto& [scaling, conjugated] : coefficients)
    result = with_coefficient(builder, *scaling, conjugated, result);
  return result;
}

}  // namespace lacuna::detail
