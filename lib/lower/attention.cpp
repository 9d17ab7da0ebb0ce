// Lowers row_softmax, and attention to its one kernel.
#include "backend/attention.hpp"

#include "ir/attention_form.hpp"
#include "lower/rules.hpp"
#include "storage/softmax.hpp"

namespace lacuna::detail {
namespace {

/// The matrix whose entries the mask gives a 1 each, or null if its values matter.
const TreeNode* pattern_behind(const Tree& tree, const TreeNode& mask) {
  if (mask.op == Op::spones) return &tree.arg(mask, 0);
  const bool keeps_ones = mask.op == Op::cast || mask.op == Op::real || is_rounding(mask.op);
  return keeps_ones ? pattern_behind(tree, tree.arg(mask, 0)) : nullptr;
}

}  // namespace

SparseRef sparse_softmax(ProgramBuilder& builder, const TreeNode& node) {
  const SparseSlotPtr scores = plain_sparse(builder, sparse_value(builder, builder.arg(node, 0)), node.dtype);
  const SparseSlotPtr out = shaped_like(builder, scores, node.dtype);
  builder.emit(Routine{"softmax of each row", out, {scores}, [=](Frame& frame) {
                         return softmax_of_rows(frame.device(), frame.lookup(SparseRef{scores}),
                                                {out->rows, out->cols}, frame.allocated(out->values));
                       }});
  return {out};
}

void dense_softmax_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const DenseRef scores = dense_value(builder, builder.arg(node, 0));
  emit_writing(builder, "softmax of each row", out, {scores}, [=](Frame& frame, const DenseState& to) {
    return softmax_of_rows(frame.device(), frame.lookup(scores), {to.rows, to.cols}, to);
  });
}

bool attention_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const std::optional<AttentionForm> form = attention_in(builder.tree(), node);
  if (!form) return false;
  const DType stored = common_storage(builder, {form->queries, form->turned_keys, form->values}, node.dtype);
  if (out->dtype != node.dtype && out->dtype != stored) return false;
  const DenseRef queries = with_whole_rows(builder, as_stored(builder, *form->queries), stored);
  const DenseRef keys =
      with_whole_rows(builder, as_stored(builder, *form->turned_keys) ^ transposing, stored);
  const DenseRef values = with_whole_rows(builder, as_stored(builder, *form->values), stored);
  const TreeNode* unweighted = pattern_behind(builder.tree(), *form->mask);
  const SparseSlotPtr mask =
      unweighted == nullptr        ? plain_sparse(builder, sparse_value(builder, *form->mask), node.dtype)
      : unweighted->op == Op::leaf ? builder.sparse_leaf(*unweighted)
                                   : untransposed(builder, sparse_value(builder, *unweighted)).slot;
  Modifiers scaled{node.dtype};
  if (form->scale != nullptr) weigh(builder, scaled, *form->scale);
  emit_writing(
      builder, "attention", out, {SparseRef{mask}, queries, keys, values},
      [=, is_weighted = unweighted == nullptr, divides = form->divides, heads = form->heads](
          Frame& frame, const DenseState& to) {
        return attend(frame.device(),
                      {frame[mask].pattern, is_weighted ? frame[mask->values].data : nullptr,
                       frame.multiplier(scaled.weight), divides, heads, frame.oriented(queries),
                       frame.oriented(keys), frame.oriented(values)},
                      to);
      },
      "The scores, their softmax and the product are one kernel, which stores nothing for an entry.");
  return true;
}

}  // namespace lacuna::detail
