// Lowers sparse results. Each is a pattern, and dense work on the values that line up with it.
#include <algorithm>

#include "base/message.hpp"
#include "device/recording.hpp"
#include "formats/kept_transpose.hpp"
#include "lower/rules.hpp"
#include "storage/dense_moves.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse_algebra.hpp"

namespace lacuna::detail {
namespace {

bool share_pattern(const SparseSlotPtr& a, const SparseSlotPtr& b) {
  return a == b || (a->known_pattern && a->known_pattern == b->known_pattern);
}

template <class Slot>
Routine sampling(const SparseSlotPtr& shape, const DenseSlotPtr& out, const Ref<Slot>& source) {
  return {"sample", out, {source.slot, shape}, [=](Frame& frame) -> Task {
            frame[out].rows = frame[shape].pattern->csr.nnz;
            frame.allocated(out);
            return [&device = frame.device(), pattern = frame[shape].pattern, to = frame[out],
                    from = frame.lookup(source)] { sample(device, pattern->csr, to, from); };
          }};
}

DenseRef entries_at(ProgramBuilder& builder, const SparseSlotPtr& shape, const SparseRef& source,
                    DType dtype) {
  if (shape->known_pattern && shape->known_pattern == source.slot->known_pattern &&
      shape->members == source.slot->members)
    return as_type(builder, {source.slot->values, source.flags}, dtype);
  if (shape->members != 1) {
    const SparseSlotPtr spread = shaped_like(builder, shape, dtype);
    sum_members_into(builder, spread, {{{}, source}});
    return {spread->values};
  }
  const DenseSlotPtr out = builder.column(dtype, 0);
  builder.emit(sampling(shape, out, source));
  return {out};
}

SparseSlotPtr combined_shape(ProgramBuilder& builder, const std::vector<SparseSlotPtr>& operands,
                             bool intersects, DType dtype, Index members) {
  const SparseSlotPtr& first = operands.front();
  if (std::all_of(operands.begin(), operands.end(),
                  [&](const SparseSlotPtr& other) { return share_pattern(first, other); }))
    return shaped_like(builder, first, dtype, members);
  SparseSlotPtr out = builder.sparse_temporary(dtype, first->rows, first->cols, members);
  derive(builder, intersects ? "intersect patterns" : "unite patterns", out, operands,
         {intersects ? Derivation::intersection : Derivation::sum}, [=](Frame& frame, Patterns patterns) {
           return (intersects ? intersect : unite)(frame.device(), patterns);
         });
  return out;
}

SparseRef sparse_map(ProgramBuilder& builder, const TreeNode& node) {
  std::vector<SparseRef> sparse;
  std::vector<SparseSlotPtr> slots;
  for (int k = 0; k < node.arg_count; ++k) {
    if (builder.arg(node, k).kind != Kind::sparse) continue;
    sparse.push_back(untransposed(builder, sparse_value(builder, builder.arg(node, k))));
    slots.push_back(sparse.back().slot);
  }
  if (node.op == Op::divide) slots.resize(1);
  const SparseSlotPtr out = combined_shape(builder, slots, node.op == Op::multiply || node.op == Op::both,
                                           node.dtype, node.members.value_or(1));
  Map map = map_of(builder, node, {out->values});
  auto next = sparse.begin();
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& operand = builder.arg(node, k);
    if (!is_array(operand.kind)) {
      map.operands.push_back(coefficient_operand(builder, operand));
    } else if (operand.kind != Kind::sparse) {
      map.operands.push_back({values_at(builder, out, dense_value(builder, operand))});
    } else if (sparse.size() == 1 && next->slot->dtype() == operand.dtype) {
      map.operands.push_back({{next->slot->values, next->flags}});
    } else {
      map.operands.push_back({entries_at(builder, out, *next++, operand.dtype)});
    }
  }
  builder.emit(std::move(map));
  return {out};
}

/// A sum of matrices whose patterns may differ.
SparseSlotPtr merged(ProgramBuilder& builder, std::vector<SparseAddend> addends, DType dtype) {
  std::vector<SparseSlotPtr> slots;
  for (SparseAddend& addend : addends) {
    if (!addend.weight.is_zero()) addend.source.slot = plain_sparse(builder, {addend.source.slot}, dtype);
    slots.push_back(addend.source.slot);
  }
  SparseSlotPtr out = builder.sparse_temporary(dtype, slots.front()->rows, slots.front()->cols);
  derive(
      builder, "sparse sum", out, slots, {Derivation::sum},
      [](Frame& frame, Patterns patterns) { return unite(frame.device(), patterns); },
      [=](Frame& frame, const SymbolicResult& made) -> Task {
        std::vector<MergedTerm> terms;
        for (std::size_t k = 0; k < addends.size(); ++k) {
          const auto& [weight, source] = addends[k];
          if (!weight.is_zero())
            terms.push_back({frame.multiplier(weight),
                             {frame[source.slot->values].data, nullptr, source.flags.conjugated},
                             made.masks[k].view()});
        }
        return
            [&device = frame.device(), to = frame[out->values], terms] { merge_values(device, to, terms); };
      });
  std::get<Routine>(builder.last()).reads_only_own_entry = std::ssize(addends) <= terms_per_merge;
  return out;
}

/// The same where some are SparseBlocks.
SparseSlotPtr merged_members(ProgramBuilder& builder, const std::vector<SparseAddend>& addends, DType dtype,
                             Index members) {
  std::vector<SparseSlotPtr> slots;
  slots.reserve(addends.size());
  for (const SparseAddend& addend : addends) slots.push_back(addend.source.slot);
  SparseSlotPtr out = combined_shape(builder, slots, false, dtype, members);
  sum_members_into(builder, out, addends);
  return out;
}

SparseSlotPtr sparse_sum(ProgramBuilder& builder, std::vector<SparseAddend> addends, DType dtype) {
  Index members = 1;
  for (SparseAddend& addend : addends) {
    addend.source = untransposed(builder, addend.source);
    if (addend.source.slot->members != 1) members = addend.source.slot->members;
  }
  const SparseAddend& first = addends.front();
  if (!std::all_of(addends.begin(), addends.end(), [&](const SparseAddend& other) {
        return share_pattern(first.source.slot, other.source.slot) && other.source.slot->members == members;
      }))
    return members == 1 ? merged(builder, std::move(addends), dtype)
                        : merged_members(builder, addends, dtype, members);
  SparseSlotPtr out = shaped_like(builder, first.source.slot, dtype);
  if (addends.size() == 1 && first.weight.is_one() && first.source.slot->dtype() != dtype) {
    builder.emit(Map{{out->values}, Op::cast, {{{first.source.slot->values, first.source.flags}}}});
    return out;
  }
  Sum sum{{out->values}};
  for (const SparseAddend& addend : addends) {
    if (addend.weight.is_zero()) continue;
    const SparseRef& source = addend.source;
    const SparseSlotPtr typed =
        source.slot->dtype() == dtype ? source.slot : plain_sparse(builder, {source.slot}, dtype);
    sum.terms.emplace_back(Addend{addend.weight, {typed->values, source.flags}});
  }
  builder.emit(std::move(sum));
  return out;
}

void collect_sparse(ProgramBuilder& builder, const TreeNode& wrapped, Modifiers wanted,
                    std::vector<SparseAddend>& addends) {
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  if (wanted.weight.has_plain_zero() && is_destination(builder, node, wanted.flags)) wanted.weight = {0};
  if (is_sum(node) && addends.empty() && can_share_a_pass(node, wanted)) {
    for (const int k : {0, 1})
      collect_sparse(builder, builder.arg(node, k), for_operand(node, k, wanted), addends);
    return;
  }
  if (node.op == Op::select) return collect_selection(builder, node, wanted, addends);
  const Flags flags = wanted.flags;
  const auto value = [&]() -> SparseRef {
    switch (node.op) {
      case Op::leaf:
      case Op::add:
      case Op::subtract:
        return sparse_value(builder, node);
      case Op::product:
        return node.members ? member_products(builder, node) : sparse_product(builder, node, wanted);
      case Op::block_diagonal:
        return builder.arg(node, 0).members ? joined_members(builder, node) : sparse_blocks(builder, node);
      case Op::join_diagonal:
      case Op::concat:
      case Op::block_matrix:
        return sparse_placement(builder, node);
      case Op::kron:
        return sparse_kron(builder, node);
      case Op::band:
        return sparse_band(builder, node);
      case Op::diagonal_matrix:
        return sparse_diagonal_matrix(builder, node);
      case Op::with_values:
        return with_given_values(builder, node);
      case Op::reshape:
        return sparse_reshaped(builder, node);
      case Op::semiring_product:
        return sparse_semiring_product(builder, node);
      case Op::row_softmax:
        return sparse_softmax(builder, node);
      case Op::prune:
        return pruned(builder, node);
      case Op::linear_operator:
        fail<Error>(
            "an operator, such as inverse(S), has no entries to form or look at: multiply it by a vector or "
            "a dense matrix");
      case Op::assemble:
        return assembled(builder, node);
      default: {
        const std::optional<SparseRef> sampled = sampled_product(builder, node, wanted);
        return sampled ? *sampled : sparse_map(builder, node);
      }
    }
  };
  SparseRef source = value() ^ flags;
  addends.push_back({wanted.weight, std::move(source)});
}

}  // namespace

void sparse_into(ProgramBuilder& builder, const TreeNode& node, const SparseSlotPtr& destination) {
  const DType dtype = destination->dtype();
  if (is_half(dtype)) {
    const TreeNode& exact = before_rounding_to(builder.tree(), node, dtype);
    const SparseRef value =
        exact.op == Op::leaf ? SparseRef{builder.sparse_leaf(exact)} : sparse_value(builder, exact);
    return store_sparse(builder, sparse_sum(builder, {{{}, value}}, dtype), destination);
  }
  std::vector<SparseAddend> addends;
  collect_sparse(builder, node, {dtype}, addends);
  const SparseAddend& first = addends.front();
  const SparseSlot& source = *first.source.slot;
  const bool is_fresh = addends.size() == 1 && first.weight.is_one() &&
                        (first.source.flags.transposed || !(source.is_operand || source.is_borrowed));
  const SparseSlotPtr result = is_fresh
                                   ? plain_sparse(builder, untransposed(builder, first.source, true), dtype)
                                   : sparse_sum(builder, std::move(addends), dtype);
  store_sparse(builder, result, destination);
}

SparseRef sparse_value(ProgramBuilder& builder, const TreeNode& node) {
  if (node.op == Op::leaf) return {plain_sparse(builder, {builder.sparse_leaf(node)}, node.dtype)};
  std::vector<SparseAddend> addends;
  collect_sparse(builder, node, {node.dtype}, addends);
  return as_one(builder, std::move(addends), node.dtype);
}

SparseRef as_one(ProgramBuilder& builder, std::vector<SparseAddend> addends, DType dtype) {
  return addends.size() == 1 && addends.front().weight.is_one()
             ? addends.front().source
             : SparseRef{sparse_sum(builder, std::move(addends), dtype)};
}

/// The node as one matrix and a weight, which is left for the caller to fold into its own pass.
SparseAddend weighted_sparse(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted) {
  std::vector<SparseAddend> addends;
  const DType dtype = wanted.dtype;
  collect_sparse(builder, node, std::move(wanted), addends);
  return addends.size() == 1 ? addends.front()
                             : SparseAddend{{}, {sparse_sum(builder, std::move(addends), dtype)}};
}

SparseRef untransposed(ProgramBuilder& builder, SparseRef ref, bool is_result) {
  if (!ref.flags.transposed) return ref;
  const SparseSlotPtr from = ref.slot;
  const SparseSlotPtr out = builder.sparse_temporary(from->dtype(), from->cols, from->rows, from->members);
  if (const auto known = from->known_pattern ? known_transpose(from->known_pattern) : nullptr) {
    out->foresee(known->pattern);
  } else {
    builder.mark_provisional();
  }
  const bool may_borrow = out->is_borrowed = from->is_operand && from->members == 1 && !is_result;
  std::uint64_t statement = 0;
  for (const TreeNode& node : builder.tree().nodes())
    statement = 131 * statement + static_cast<std::uint64_t>(node.op) + 1;
  const bool is_kept = may_borrow && has_current_transpose(**builder.frame().sparse_operands()[from->number]);
  builder.emit(Routine{is_kept ? nullptr : "transpose", out, {from}, [=](Frame& frame) -> Task {
                         const auto transpose = transposed_pattern(frame[from].pattern);
                         frame[out].adopt(transpose->pattern);
                         if (Recording* capture = frame.device().recording())
                           capture->keep(transpose->pattern);
                         DenseState& values = frame[out->values];
                         if (may_borrow && !values.buffer) {
                           values.buffer = kept_transpose(frame.device(), frame[from], statement);
                           if (values.buffer) return values.data = values.buffer->data(), Task{};
                         }
                         return gathering(frame.device(), frame.allocated(out->values), frame[from->values],
                                          transpose->sources, from->members);
                       }});
  return {out, ref.flags ^ transposing};
}

/// With the flags applied, in `dtype`.
SparseSlotPtr plain_sparse(ProgramBuilder& builder, const SparseRef& ref, DType dtype) {
  const bool conjugates = ref.flags.conjugated && is_complex(ref.slot->dtype());
  return ref.slot->dtype() == dtype && !conjugates ? untransposed(builder, ref).slot
                                                   : sparse_sum(builder, {{{}, ref}}, dtype);
}

DenseRef values_at(ProgramBuilder& builder, const SparseSlotPtr& shape, const DenseRef& source) {
  const DenseSlotPtr out = builder.column(source.slot->dtype, 0);
  builder.emit(sampling(shape, out, source));
  return {out};
}

}  // namespace lacuna::detail
