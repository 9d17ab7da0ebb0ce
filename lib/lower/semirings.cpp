// Lowers products in a semiring.
#include "base/message.hpp"
#include "formats/packed_copies.hpp"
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

/// In the matrix's fastest format, as an ordinary product would be.
void times_vector_into(ProgramBuilder& builder, const TreeNode& node, SparseRef left, DenseRef right,
                       const DenseSlotPtr& out) {
  if (left.slot->dtype() != node.dtype) left.slot = plain_sparse(builder, {left.slot}, node.dtype);
  if (!is_packed(*right.slot, Layout::row_major))
    right = value_of(builder, {{}, only(right)}, node.dtype, right.rows(), 1);
  const MatrixFacts facts = builder.facts(left, 1);
  const FormatChoice choice = choose_format(facts, builder.device().info());
  emit_writing(
      builder, "semiring SpMV", out, {left, right},
      [=, ring = node.held<SemiringPtr>()->builtin](Frame& frame, const DenseState& to) -> Task {
        if (to.rows == 0) return {};
        const Traversal traversal =
            traversal_of(frame.device(), frame[left.slot], left.flags.transposed, choice);
        const Pass pass{to.dtype,
                        {to.rows, 1},
                        {strided(to), {}},
                        Spmv{traversal.view, frame[right.slot].data, to.dtype}};
        PassKernels& kernels = frame.backend().passes();
        return [&kernels, pass, ring, kept = traversal.caches, workspace = kernels.workspace_for(pass)] {
          kernels.in_semiring(pass, ring, workspace);
        };
      },
      reason_for(choice, facts));
}

}  // namespace

void semiring_product_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const SparseRef given = sparse_value(builder, builder.arg(node, 0));
  const DenseRef right =
      without_conjugate(builder, as_type(builder, dense_value(builder, builder.arg(node, 1)), node.dtype));
  if (node.kind == Kind::vector && node.held<SemiringPtr>()->builtin != BuiltinRing::users &&
      builder.device().is_cuda())
    return times_vector_into(builder, node, given, right, out);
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
