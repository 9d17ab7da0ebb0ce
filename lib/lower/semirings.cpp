// Lowers products in a semiring.
#include "base/message.hpp"
#include "lower/rules.hpp"
#include "storage/row_products.hpp"

namespace lacuna::detail {
namespace {

SemiringPtr ring_for(const Frame& frame, int node) {
  const auto& ring = frame.payload<SemiringPtr>(node);
  if (ring->builtin == BuiltinRing::users && frame.device().is_cuda() && ring->on_device == nullptr)
    fail<DeviceError>(
        "product: your own semiring runs on a GPU only from a .cu file; compile this statement with nvcc");
  return ring;
}

DenseRef right_operand(ProgramBuilder& builder, const TreeNode& node) {
  return without_conjugate(builder, as_type(builder, dense_value(builder, builder.arg(node, 1)), node.dtype));
}

}  // namespace

bool is_builtin_semiring_product(const TreeNode& node) {
  return node.op == Op::semiring_product && is_dense(node.kind) &&
         node.held<SemiringPtr>()->builtin != BuiltinRing::users;
}

bool has_semiring_traversal(const ProgramBuilder& builder, const TreeNode& node) {
  return is_builtin_semiring_product(node) && node.kind == Kind::vector && builder.device().is_cuda();
}

Product semiring_traversal(ProgramBuilder& builder, const TreeNode& node) {
  SparseRef left = sparse_value(builder, builder.arg(node, 0));
  if (left.slot->dtype() != node.dtype) left.slot = plain_sparse(builder, {left.slot}, node.dtype);
  Product product{{}, left, right_operand(builder, node)};
  product.facts = builder.facts(left, 1);
  product.ring = node.held<SemiringPtr>()->builtin;
  return product;
}

Computation computed_semiring_product(ProgramBuilder& builder, const TreeNode& node) {
  const SparseSlotPtr left = plain_sparse(builder, sparse_value(builder, builder.arg(node, 0)), node.dtype);
  const DenseRef right = right_operand(builder, node);
  return {"product",
          node.dtype,
          {SparseRef{left}, right},
          [=, ring = node.held<SemiringPtr>()->builtin](Frame& frame) {
            const SemiringJob job{
                frame[left].pattern->csr, frame[left->values].data, frame.strided(right), {}, {}};
            return BoundInput{ComputedInput(RingElements{job, ring})};
          }};
}

void semiring_product_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  if (has_semiring_traversal(builder, node))
    return builder.emit(Map{{out}, Op::cast, {{}}, -1, 0, semiring_traversal(builder, node)});
  const SparseRef given = sparse_value(builder, builder.arg(node, 0));
  const DenseRef right = right_operand(builder, node);
  const SparseSlotPtr left = plain_sparse(builder, given, node.dtype);
  emit_writing(builder, "semiring product", out, {SparseRef{left}, right},
               [=, number = builder.number_of(node)](Frame& frame, const DenseState& to) -> Task {
                 const SemiringJob job{frame[left].pattern->csr,
                                       frame[left->values].data,
                                       frame.strided(right),
                                       strided(to),
                                       {to.rows, to.cols, to.layout == Layout::col_major}};
                 return [&device = frame.device(), ring = ring_for(frame, number), job, dtype = to.dtype] {
                   semiring_elements(device, *ring, dtype, job);
                 };
               });
}

SparseRef sparse_semiring_product(ProgramBuilder& builder, const TreeNode& node) {
  const SparseSlotPtr left = plain_sparse(builder, sparse_value(builder, builder.arg(node, 0)), node.dtype);
  const SparseSlotPtr right = plain_sparse(builder, sparse_value(builder, builder.arg(node, 1)), node.dtype);
  const SparseSlotPtr turned = untransposed(builder, {right, transposing}).slot;
  const SparseSlotPtr out = builder.sparse_temporary(node.dtype, node.rows, node.cols);
  derive(
      builder, "semiring product", out, {left, right}, {Derivation::product},
      [dtype = node.dtype](Frame& frame, Patterns patterns) {
        return frame.backend().products().product_pattern(patterns[0]->csr, patterns[1]->csr, dtype);
      },
      [=, number = builder.number_of(node)](Frame& frame, const SymbolicResult& made) -> Task {
        const SemiringJob job{frame[left].pattern->csr,
                              frame[left->values].data,
                              strided(frame[turned->values]),
                              strided(frame[out->values]),
                              {made.pattern->csr.nnz, 1},
                              frame[turned].pattern->csr,
                              made.pattern->csr};
        return [&device = frame.device(), ring = ring_for(frame, number), job, dtype = out->dtype()] {
          semiring_elements(device, *ring, dtype, job);
        };
      });
  std::get<Routine>(builder.last()).inputs.emplace_back(turned);
  return {out};
}

}  // namespace lacuna::detail
