// Lowers hadamard(M, A * B) to a product at M's entries alone.
#include "formats/visiting_order.hpp"
#include "lower/rules.hpp"
#include "storage/row_products.hpp"

namespace lacuna::detail {
namespace {

/// The factors can be widened in its place.
bool widens(const Tree& tree, const TreeNode& node) {
  return node.op == Op::cast && promote(tree.arg(node, 0).dtype, node.dtype) == node.dtype;
}

/// A product with a diagonal matrix is no larger than its other factor, and is cheaper to form.
bool is_product(const Tree& tree, const TreeNode& node) {
  if (const TreeNode* operand = wrapped_operand(tree, node)) return is_product(tree, *operand);
  if (widens(tree, node)) return is_product(tree, tree.arg(node, 0));
  return node.op == Op::product && tree.arg(node, 0).op != Op::diagonal_matrix &&
         tree.arg(node, 1).op != Op::diagonal_matrix && !uses_operator(tree, node);
}

SparseSlotPtr from_dense_factors(ProgramBuilder& builder, const SparseSlotPtr& mask, const DenseRef& left,
                                 const DenseRef& right) {
  SparseSlotPtr out = shaped_like(builder, mask, mask->dtype());
  const auto prepare = [=](Frame& frame) -> Task {
    const DenseState& values = frame.allocated(out->values);
    if (values.rows == 0) return {};
    const PatternPtr& pattern = frame[mask].pattern;
    const auto order = visiting_order_for(frame.device(), pattern, left.cols() * size_of(left.slot->dtype));
    const Task product =
        frame.backend().products().sampled_product({pattern->csr,
                                                    {frame[mask->values].data},
                                                    frame.strided(left),
                                                    frame.strided(right),
                                                    left.cols(),
                                                    values.data,
                                                    values.dtype,
                                                    left.slot->dtype,
                                                    order ? order->rows.data() : nullptr,
                                                    order ? order->offsets.data() : nullptr});
    // A graph that keeps the task keeps the order.
    return order ? Task([product, order] { product(); }) : product;
  };
  builder.emit(Routine{"sampled product", out, {mask, left.slot, right.slot}, prepare});
  return out;
}

/// Of two sparse factors, the result has only the entries that their product has.
SparseSlotPtr from_sparse_factors(ProgramBuilder& builder, const SparseSlotPtr& mask, const AnyRef& left,
                                  const AnyRef& turned, bool keeps_whole_mask) {
  const auto values_into = [=](Frame& frame, const SparseSlotPtr& out, const std::uint32_t* sources) -> Task {
    const auto lookup = [&](const auto& ref) { return frame.lookup(ref); };
    const MaskedProduct job{frame[out].pattern->csr,
                            {frame[mask->values].data, sources},
                            std::visit(lookup, left),
                            std::visit(lookup, turned)};
    return [&device = frame.device(), job, to = frame.allocated(out->values)] {
      masked_values(device, job, to);
    };
  };
  if (keeps_whole_mask || left.index() != turned.index()) {
    const auto slot_of = [](const auto& ref) { return AnySlot(ref.slot); };
    SparseSlotPtr out = shaped_like(builder, mask, mask->dtype());
    builder.emit(Routine{"masked product",
                         out,
                         {mask, std::visit(slot_of, left), std::visit(slot_of, turned)},
                         [=](Frame& frame) { return values_into(frame, out, nullptr); }});
    return out;
  }
  SparseSlotPtr out = builder.sparse_temporary(mask->dtype(), mask->rows, mask->cols);
  derive(
      builder, "masked product", out,
      {mask, std::get<SparseRef>(left).slot, std::get<SparseRef>(turned).slot}, {Derivation::masked},
      [](Frame& frame, Patterns patterns) {
        return masked_pattern(frame.device(), patterns[0], patterns[1]->csr, patterns[2]->csr);
      },
      [=](Frame& frame, const SymbolicResult& made) { return values_into(frame, out, made.sources.data()); });
  return out;
}

}  // namespace

/// Nothing if the node has another form. Adds coefficients to `wanted`, and leaves its flags to the caller.
std::optional<SparseRef> sampled_product(ProgramBuilder& builder, const TreeNode& node, Modifiers& wanted,
                                         bool only_for_sum) {
  if (node.op != Op::multiply || node.members) return std::nullopt;
  const auto is_masked = [&](int k) {
    return is_product(builder.tree(), builder.arg(node, k)) && builder.arg(node, 1 - k).kind == Kind::sparse;
  };
  const int masked = is_masked(1) ? 1 : 0;
  if (!is_masked(masked)) return std::nullopt;

  const Flags outer = wanted.flags;
  // Coefficients that the weight can't take are applied to the entries, from the innermost outwards.
  std::vector<std::pair<const TreeNode*, bool>> coefficients;
  const TreeNode* below = &unwrap(builder, builder.arg(node, masked), wanted);
  while (below->op != Op::product) {
    const bool is_cast = below->op == Op::cast;
    if (!is_cast)
      coefficients.emplace(coefficients.begin(), below, wanted.flags.conjugated != outer.conjugated);
    below =
        &unwrap(builder, is_cast ? builder.arg(*below, 0) : *wrapped_operand(builder.tree(), *below), wanted);
  }
  const TreeNode& product = *below;
  const Flags inner = wanted.flags;
  // Only a GPU gains from reading 16 bits again for each entry.
  const DType stored =
      builder.device().info().is_gpu
          ? common_storage(builder, {&builder.arg(product, 0), &builder.arg(product, 1)}, node.dtype)
          : node.dtype;
  // Both operands get one contiguous row for each row or column of the result.
  const auto rows_of = [&](int number, Flags more) -> AnyRef {
    wanted.flags = inner;
    const TreeNode& bare = unwrap(builder, builder.arg(product, number), wanted);
    if (bare.kind == Kind::sparse)
      return SparseRef{
          plain_sparse(builder, sparse_value(builder, bare) ^ wanted.flags ^ outer ^ more, node.dtype)};
    return with_whole_rows(builder, as_stored(builder, bare) ^ wanted.flags ^ outer ^ more, stored);
  };
  const bool swapped = inner.transposed != outer.transposed;
  const AnyRef left = rows_of(swapped ? 1 : 0, {});
  const AnyRef right = rows_of(swapped ? 0 : 1, transposing);

  const SparseSlotPtr mask =
      plain_sparse(builder, sparse_value(builder, builder.arg(node, 1 - masked)), node.dtype);
  const bool keeps_whole_mask = only_for_sum && coefficients.empty() && !wanted.weight.has_factor();
  SparseRef result{
      left.index() == 0 && right.index() == 0
          ? from_dense_factors(builder, mask, std::get<DenseRef>(left), std::get<DenseRef>(right))
          : from_sparse_factors(builder, mask, left, right, keeps_whole_mask)};
  for (const auto& [scaling, conjugated] : coefficients)
    result = with_coefficient(builder, *scaling, conjugated, result);
  return result;
}

}  // namespace lacuna::detail
