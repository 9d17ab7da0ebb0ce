// Lowers sparse results. Each is a pattern, and dense work on the values that line up with it.
#include <algorithm>

#include "core/message.hpp"
#include "core/recording.hpp"
#include "lacuna/expr/node.hpp"
#include "plan/lookups.hpp"
#include "plan/lowering.hpp"
#include "portable/dense_moves.hpp"
#include "portable/patterns.hpp"
#include "portable/sparse_algebra.hpp"

namespace lacuna::detail {

namespace {

bool share_pattern(const SparsePtr& a, const SparsePtr& b) {
  return a == b || (a->pattern && a->pattern == b->pattern);
}

}  // namespace

DensePtr Lowering::sparse_into(const TreeNode& node, const SparsePtr& destination) {
  const DType dtype = destination->dtype();
  std::vector<SparseAddend> addends;
  collect_sparse(node, {dtype}, addends);
  const SparseAddend& first = addends.front();
  const bool is_fresh = addends.size() == 1 && first.weight.is_one() && !first.source.state->layouts;
  const SparsePtr result =
      is_fresh ? plain_sparse(first.source, dtype) : sparse_sum(std::move(addends), dtype);

  return store_sparse(result, destination);
}

SparseRef Lowering::sparse_value(const TreeNode& node) {
  if (node.op == Op::leaf) return {leaf_state<SparseState>(node)};
  std::vector<SparseAddend> addends;
  collect_sparse(node, {node.dtype}, addends);
  return as_one(std::move(addends), node.dtype);
}

SparseRef Lowering::as_one(std::vector<SparseAddend> addends, DType dtype) {
  return addends.size() == 1 && addends.front().weight.is_one()
             ? addends.front().source
             : SparseRef{sparse_sum(std::move(addends), dtype)};
}

/// The node as one matrix and a weight, which is left for the caller to fold into its own pass.
SparseAddend Lowering::weighted_sparse(const TreeNode& node, Wanted wanted) {
  std::vector<SparseAddend> addends;
  const DType dtype = wanted.dtype;
  collect_sparse(node, std::move(wanted), addends);
  return addends.size() == 1 ? addends.front() : SparseAddend{{}, {sparse_sum(std::move(addends), dtype)}};
}

void Lowering::collect_sparse(const TreeNode& wrapped, Wanted wanted, std::vector<SparseAddend>& addends) {
  const TreeNode& node = unwrap(wrapped, wanted);
  if (is_sum(node)) {
    for (const int k : {0, 1}) collect_sparse(arg(node, k), for_operand(node, k, wanted), addends);
    return;
  }
  if (node.op == Op::select) return collect_selection(node, wanted, addends);
  const Flags flags = wanted.flags;
  const auto value = [&]() -> SparseRef {
    switch (node.op) {
      case Op::leaf:
        return sparse_value(node);
      case Op::product:
        return sparse_product(node, wanted);
      case Op::block_diagonal:
        return sparse_blocks(node);
      case Op::join_diagonal:
      case Op::block_matrix:
        return sparse_placement(node);
      case Op::kron:
        return sparse_kron(node);
      case Op::band:
        return sparse_band(node);
      case Op::diagonal_matrix:
        return diagonal_matrix(node);
      case Op::prune:
        return pruned(node);
      case Op::opaque:
        fail<Error>(
            "an operator, such as inverse(S), has no entries to form or look at: multiply it by a vector or "
            "a dense matrix");
      case Op::assemble:
        return assembled(node);
      default: {
        const std::optional<SparseRef> sampled = sampled_product(node, wanted);
        return sampled ? *sampled : sparse_map(node);
      }
    }
  };
  SparseRef source = value() ^ flags;
  addends.push_back({wanted.weight, std::move(source)});
}

SparseRef Lowering::sparse_map(const TreeNode& node) {
  std::vector<SparseRef> sparse;
  std::vector<SparsePtr> states;
  for (int k = 0; k < node.arg_count; ++k) {
    if (arg(node, k).kind != Kind::sparse) continue;
    sparse.push_back(untransposed(sparse_value(arg(node, k))));
    states.push_back(sparse.back().state);
  }
  const SparsePtr out = combined_shape(states, node.op == Op::multiply, node.dtype);
  Map map{{out->values}, node.op, {}, node.op == Op::functor ? leaf_state<CompiledMap>(node) : nullptr};
  auto next = sparse.begin();
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& operand = arg(node, k);
    if (!is_array(operand.kind)) {
      map.operands.push_back(coefficient_operand(operand));
    } else if (operand.kind != Kind::sparse) {
      map.operands.push_back({values_at(out, dense_value(operand))});
    } else if (sparse.size() == 1 && next->state->dtype() == operand.dtype) {
      map.operands.push_back({{next->state->values, next->flags}});
    } else {
      map.operands.push_back({values_at(out, *next++, operand.dtype)});
    }
  }
  program_.emplace_back(std::move(map));
  return {out};
}

SparsePtr Lowering::sparse_sum(std::vector<SparseAddend> addends, DType dtype) {
  for (SparseAddend& addend : addends) addend.source = untransposed(addend.source);
  const SparseAddend& first = addends.front();
  if (!std::all_of(addends.begin(), addends.end(), [&](const SparseAddend& other) {
        return share_pattern(first.source.state, other.source.state);
      }))
    return merged(std::move(addends), dtype);
  SparsePtr out = shaped_like(first.source.state, dtype);
  if (addends.size() == 1 && first.weight.is_one() && first.source.state->dtype() != dtype) {
    program_.emplace_back(Map{{out->values}, Op::cast, {{{first.source.state->values, first.source.flags}}}});
    return out;
  }
  Sum sum{{out->values}};
  for (const SparseAddend& addend : addends) {
    if (addend.weight.is_zero()) continue;
    const SparseRef& source = addend.source;
    const SparsePtr typed =
        source.state->dtype() == dtype ? source.state : plain_sparse({source.state}, dtype);
    sum.terms.addends.push_back({addend.weight, {typed->values, source.flags}});
  }
  program_.emplace_back(std::move(sum));
  return out;
}

/// A sum of matrices whose patterns may differ.
SparsePtr Lowering::merged(std::vector<SparseAddend> addends, DType dtype) {
  std::vector<SparsePtr> states;
  for (SparseAddend& addend : addends) {
    if (!addend.weight.is_zero()) addend.source.state = plain_sparse({addend.source.state}, dtype);
    states.push_back(addend.source.state);
  }
  SparsePtr out = sparse_shape(dtype, states.front()->rows, states.front()->cols);
  derive(
      "sparse sum", out, states, {Derivation::sum},
      [](Backend& backend, Patterns patterns) { return unite(backend.device(), patterns); },
      [=](Backend& backend, const Derived& made) -> Task {
        std::vector<MergedTerm> terms;
        for (std::size_t k = 0; k < addends.size(); ++k) {
          const auto& [weight, source] = addends[k];
          if (!weight.is_zero())
            terms.push_back({multiplier(weight),
                             {source.state->values->data, nullptr, source.flags.conjugated},
                             made.masks[k].view()});
        }
        return [&device = backend.device(), to = *out->values, terms] { merge_values(device, to, terms); };
      });
  std::get<Routine>(program_.back()).reads_only_own_entry = std::ssize(addends) <= terms_per_merge;
  return out;
}

SparseRef Lowering::untransposed(SparseRef ref) {
  if (!ref.flags.transposed) return ref;
  const SparsePtr from = ref.state;
  const SparsePtr out = sparse_shape(from->dtype(), from->cols, from->rows);
  if (const auto known = from->pattern ? known_transpose(from->pattern) : nullptr) out->adopt(known->pattern);
  program_.emplace_back(Routine{"transpose", out, {from}, [=](Backend& backend) {
                                  const auto transpose = transposed_pattern(from->pattern);
                                  if (!out->pattern) out->adopt(transpose->pattern);
                                  allocate(backend.device(), *out->values);
                                  if (Recording* capture = backend.device().recording())
                                    capture->keep(out->pattern);
                                  return gathering(backend.device(), *out->values, *from->values,
                                                   transpose->sources);
                                }});
  return {out, ref.flags ^ transposing};
}

/// With the flags applied, in `dtype`.
SparsePtr Lowering::plain_sparse(const SparseRef& ref, DType dtype) {
  const bool conjugates = ref.flags.conjugated && is_complex(ref.state->dtype());
  return ref.state->dtype() == dtype && !conjugates ? untransposed(ref).state
                                                    : sparse_sum({{{}, ref}}, dtype);
}

SparsePtr Lowering::shaped_like(const SparsePtr& model, DType dtype) {
  SparsePtr out = sparse_shape(dtype, model->rows, model->cols);
  if (model->pattern) {
    out->adopt(model->pattern);
  } else {
    program_.emplace_back(Routine{nullptr, out, {model}, [=](Backend& /*backend*/) -> Task {
                                    out->adopt(model->pattern);
                                    return {};
                                  }});
  }
  return out;
}

SparsePtr Lowering::combined_shape(const std::vector<SparsePtr>& operands, bool intersects, DType dtype) {
  const SparsePtr& first = operands.front();
  if (std::all_of(operands.begin(), operands.end(),
                  [&](const SparsePtr& other) { return share_pattern(first, other); }))
    return shaped_like(first, dtype);
  SparsePtr out = sparse_shape(dtype, first->rows, first->cols);
  derive(intersects ? "intersect patterns" : "unite patterns", out, operands,
         {intersects ? Derivation::intersection : Derivation::sum}, [=](Backend& backend, Patterns patterns) {
           return (intersects ? intersect : unite)(backend.device(), patterns);
         });
  return out;
}

namespace {

template <class State>
Routine sampling(const SparsePtr& shape, const DensePtr& out, const Ref<State>& source) {
  return {"sample", out, {source.state, shape}, [=](Backend& backend) -> Task {
            out->rows = shape->pattern->csr.nnz;
            allocate(backend.device(), *out);
            return [&device = backend.device(), pattern = shape->pattern, to = *out,
                    from = lookup_in(source)] { sample(device, pattern->csr, to, from); };
          }};
}

}  // namespace

DenseRef Lowering::values_at(const SparsePtr& shape, const SparseRef& source, DType dtype) {
  if (shape->pattern && shape->pattern == source.state->pattern)
    return as_type({source.state->values, source.flags}, dtype);
  const DensePtr out = dense_shape(dtype, 0, 1);
  program_.emplace_back(sampling(shape, out, source));
  return {out};
}

DenseRef Lowering::values_at(const SparsePtr& shape, const DenseRef& source) {
  const DensePtr out = dense_shape(source.state->dtype, 0, 1);
  program_.emplace_back(sampling(shape, out, source));
  return {out};
}

}  // namespace lacuna::detail
