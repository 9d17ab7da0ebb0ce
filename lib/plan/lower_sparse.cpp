// Lowers sparse results. Each is a pattern, and dense work on the values that line up with it.
#include <algorithm>

#include "core/message.hpp"
#include "lacuna/expr/node.hpp"
#include "plan/lookups.hpp"
#include "plan/lowering.hpp"
#include "portable/dense_moves.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

/// Gives `out` the rearranged pattern, and returns the task that gathers its values from `source`.
Task gather_into(Device& device, SparseState& out, const SparseState& source, const Rearranged& rearranged) {
  out.adopt(rearranged.pattern);
  allocate(device, *out.values);
  return [&device, to = *out.values, from = *source.values, sources = rearranged.sources] {
    gather(device, to.dtype, to.data, from.data, sources);
  };
}

Task copy_values(Device& device, void* to, const DenseState& from) {
  return [&device, to, from] { device.copy(to, from.data, from.rows * size_of(from.dtype)); };
}

/// Keeps the destination's storage if the pattern turns out to be the same.
Routine commit(const SparsePtr& destination, const SparsePtr& result) {
  return {"store", destination, {result}, [=](Backend& backend) -> Task {
            Device& device = backend.device();
            if (destination->pattern && same_entries(device, *destination->pattern, *result->pattern)) {
              destination->layouts->values_changed(device);
              return copy_values(device, destination->values->data, *result->values);
            }
            if (destination->is_view) {
              fail<ShapeError>("assignment: the wrapped matrix is ", destination->rows, " x ",
                               destination->cols, " with ", destination->values->rows,
                               " entries, and can't take another pattern (", result->rows, " x ",
                               result->cols, " with ", result->values->rows, ")");
            }
            take_over(*destination, *result);
            return {};
          }};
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

  Output* last =
      std::visit(Overloaded{[](Sum& sum) { return &sum.output; }, [](Map& map) { return &map.output; },
                            [](auto& /*other*/) -> Output* { return nullptr; }},
                 program_.back());
  if (last != nullptr && last->array == result->values && result->pattern &&
      result->pattern == destination->pattern) {
    last->array = destination->values;
    return destination->values;
  }
  program_.emplace_back(commit(destination, result));
  return nullptr;
}

SparseRef Lowering::sparse_value(const TreeNode& node) {
  if (node.op == Op::leaf) return {leaf_state<SparseState>(node)};
  const SparseAddend addend = weighted_sparse(node, {node.dtype});
  return addend.weight.is_one() ? addend.source : SparseRef{sparse_sum({addend}, node.dtype)};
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
  const Flags flags = wanted.flags;
  SparseRef source;
  switch (node.op) {
    case Op::leaf:
      source = sparse_value(node) ^ flags;
      break;
    case Op::product:
      source = sparse_product(node, wanted) ^ flags;
      break;
    case Op::select:
      source = sparse_select(node, wanted);
      break;
    case Op::block_diagonal:
      source = sparse_blocks(node) ^ flags;
      break;
    case Op::join_diagonal:
      source = join_diagonal(node) ^ flags;
      break;
    default: {
      const std::optional<SparseRef> sampled = sampled_product(node, wanted);
      source = (sampled ? *sampled : sparse_map(node)) ^ flags;
    }
  }
  addends.push_back({wanted.weight, std::move(source)});
}

/// Adds the operands' coefficients to `wanted`, and leaves its flags for the caller to apply.
SparseRef Lowering::sparse_product(const TreeNode& node, Wanted& wanted) {
  const Flags outer = wanted.flags;
  const auto operand = [&](int number) {
    wanted.flags = outer;
    const TreeNode& bare = unwrap(arg(node, number), wanted);
    return plain_sparse(sparse_value(bare) ^ wanted.flags ^ outer, node.dtype);
  };
  const SparsePtr left = operand(0);
  const SparsePtr right = operand(1);
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  program_.emplace_back(Routine{"sparse product",
                                out,
                                {left, right},
                                [=](Backend& backend) -> Task {
                                  backend.device().require_not_capturing("build a sparsity pattern");
                                  backend.sparse_product(*out, *left, *right);
                                  return {};
                                },
                                "cuSPARSE"});
  return {out};
}

/// Selects before scaling or transposing, so that only the selected entries pay for them.
SparseRef Lowering::sparse_select(const TreeNode& node, Wanted& wanted) {
  const Flags outer = wanted.flags;
  const SparseRef source = sparse_value(unwrap(arg(node, 0), wanted)) ^ wanted.flags ^ outer;
  const auto& chosen = *static_cast<const Selections*>(node.payload);
  Selection rows = chosen.rows.within(source.rows(), "row");
  Selection cols = chosen.cols.within(source.cols(), "column");
  if (source.flags.transposed) std::swap(rows, cols);
  const SparsePtr from = source.state;
  const SparsePtr out = sparse_shape(from->dtype(), rows.range.count, cols.range.count);
  program_.emplace_back(Routine{"select", out, {from}, [=](Backend& backend) {
                                  return gather_into(
                                      backend.device(), *out, *from,
                                      select_pattern(backend.device(), from->pattern->csr, rows, cols));
                                }});
  return {out, source.flags ^ outer};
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

SparseRef Lowering::join_diagonal(const TreeNode& node) {
  std::vector<SparsePtr> parts;
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& part = arg(node, k);
    if (part.kind == Kind::sparse) {
      parts.push_back(plain_sparse(sparse_value(part), node.dtype));
      continue;
    }
    const SparsePtr full = sparse_shape(node.dtype, part.rows, part.cols);
    program_.emplace_back(Routine{"full pattern", full, {}, [=](Backend& backend) -> Task {
                                    full->adopt(full_pattern(backend.device(), full->rows, full->cols));
                                    return {};
                                  }});
    full->values = values_at(full, as_type(dense_value(part), node.dtype)).state;
    parts.push_back(full);
  }
  const SparsePtr out = sparse_shape(node.dtype, node.rows, node.cols);
  program_.emplace_back(Routine{"join", out, {parts.begin(), parts.end()}, [=](Backend& backend) {
                                  std::vector<PatternPtr> patterns;
                                  for (const SparsePtr& part : parts) patterns.push_back(part->pattern);
                                  out->adopt(joined_pattern(backend.device(), patterns));
                                  allocate(backend.device(), *out->values);
                                  std::vector<Task> copies;
                                  auto* next = static_cast<char*>(out->values->data);
                                  for (const SparsePtr& part : parts) {
                                    copies.push_back(copy_values(backend.device(), next, *part->values));
                                    next += part->values->rows * size_of(out->dtype());
                                  }
                                  return in_sequence(std::move(copies));
                                }});
  return {out};
}

SparsePtr Lowering::sparse_sum(std::vector<SparseAddend> addends, DType dtype) {
  std::vector<SparsePtr> states;
  for (SparseAddend& addend : addends) {
    addend.source = untransposed(addend.source);
    states.push_back(addend.source.state);
  }
  SparsePtr out = combined_shape(states, false, dtype);
  const SparseAddend& first = addends.front();
  if (addends.size() == 1 && first.weight.is_one() && first.source.state->dtype() != dtype) {
    program_.emplace_back(Map{{out->values}, Op::cast, {{{first.source.state->values, first.source.flags}}}});
    return out;
  }
  Sum sum{{out->values}};
  for (const SparseAddend& addend : addends) {
    if (addend.weight.is_zero()) continue;
    const bool lines_up = addends.size() == 1 && addend.source.state->dtype() == dtype;
    sum.terms.addends.push_back(
        {addend.weight, lines_up ? DenseRef{addend.source.state->values, addend.source.flags}
                                 : values_at(out, addend.source, dtype)});
  }
  program_.emplace_back(std::move(sum));
  return out;
}

SparseRef Lowering::untransposed(SparseRef ref) {
  if (!ref.flags.transposed) return ref;
  const SparsePtr from = ref.state;
  const SparsePtr out = sparse_shape(from->dtype(), from->cols, from->rows);
  if (const auto known = from->pattern ? from->pattern->transposed.get() : nullptr)
    out->adopt(known->pattern);
  program_.emplace_back(Routine{"transpose", out, {from}, [=](Backend& backend) {
                                  Rearranged transpose = *transposed_pattern(from->pattern);
                                  if (out->pattern) transpose.pattern = out->pattern;
                                  return gather_into(backend.device(), *out, *from, transpose);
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
  const auto shares_pattern = [&](const SparsePtr& other) {
    return other == first || (first->pattern && other->pattern == first->pattern);
  };
  if (std::all_of(operands.begin(), operands.end(), shares_pattern)) return shaped_like(first, dtype);
  SparsePtr out = sparse_shape(dtype, first->rows, first->cols);
  program_.emplace_back(Routine{intersects ? "intersect patterns" : "unite patterns",
                                out,
                                {operands.begin(), operands.end()},
                                [=](Backend& backend) -> Task {
                                  PatternPtr pattern = operands.front()->pattern;
                                  for (const SparsePtr& other : operands)
                                    pattern = (intersects ? pattern_intersection : pattern_union)(
                                        backend.device(), pattern, other->pattern);
                                  out->adopt(std::move(pattern));
                                  return {};
                                }});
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
