// Lowers hadamard(A, U * V) to a product at A's entries alone.
#include "plan/lowering.hpp"

namespace lacuna::detail {
namespace {

bool is_dense_product(const Tree& tree, const TreeNode& node) {
  if (const TreeNode* operand = wrapped_operand(tree, node)) return is_dense_product(tree, *operand);
  return node.op == Op::product && is_dense(tree.arg(node, 0).kind) && is_dense(tree.arg(node, 1).kind);
}

}  // namespace

/// Nothing if the node has another form. Adds coefficients to `wanted`, and leaves its flags to the caller.
std::optional<SparseRef> Lowering::sampled_product(const TreeNode& node, Wanted& wanted) {
  if (node.op != Op::multiply) return std::nullopt;
  const int dense = is_dense_product(tree_, arg(node, 0)) ? 0 : 1;
  if (!is_dense_product(tree_, arg(node, dense))) return std::nullopt;

  const Flags outer = wanted.flags;
  const TreeNode& product = unwrap(arg(node, dense), wanted);
  const Flags inner = wanted.flags;
  // Both operands get one contiguous row for each row or column of the result.
  const auto rows_of = [&](int number, Flags more) {
    wanted.flags = inner;
    const TreeNode& bare = unwrap(arg(product, number), wanted);
    DenseRef value = as_type(dense_value(bare) ^ wanted.flags ^ outer ^ more, node.dtype);
    if (value.cols() <= 1 || strided(value).col_stride == 1) return value;
    const DensePtr packed = dense_shape(node.dtype, value.rows(), value.cols());
    program_.emplace_back(Sum{{packed}, only(value)});
    return DenseRef{packed};
  };
  const bool swapped = inner.transposed != outer.transposed;
  const DenseRef left = rows_of(swapped ? 1 : 0, {});
  const DenseRef right = rows_of(swapped ? 0 : 1, transposing);

  const SparsePtr mask = plain_sparse(sparse_value(arg(node, 1 - dense)), node.dtype);
  const SparsePtr out = shaped_like(mask, node.dtype);
  program_.emplace_back(
      Routine{"sampled product", out, {mask, left.state, right.state}, [=](Backend& backend) -> Task {
                allocate(backend.device(), *out->values);
                if (out->values->rows == 0) return {};
                return backend.sampled_product({mask->pattern->csr,
                                                {mask->values->data},
                                                strided(left),
                                                strided(right),
                                                left.cols(),
                                                out->values->data,
                                                out->dtype()});
              }});
  return SparseRef{out};
}

}  // namespace lacuna::detail
