#include "derivative/leaves.hpp"

#include <cmath>
#include <limits>
#include <unordered_set>

#include "base/overloaded.hpp"
#include "ir/attention_form.hpp"
#include "storage/blocks.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

AnyExpression computed_in(const AnyExpression& value, DType dtype) {
  return arithmetic_type_of(value.dtype()) == dtype ? value : cast(value, dtype);
}

/// The statement as one node, whose derivative is fused. `made` has the tree's earlier nodes.
AnyExpression attention_of(const Tree& tree, const AttentionForm& form, std::span<const AnyExpression> made,
                           DType dtype) {
  const auto part = [&](const TreeNode* node) { return made[tree.number_of(*node)]; };
  AnyExpression scale = form.scale != nullptr ? part(form.scale) : 1.0;
  if (form.divides && scale.kind() == Kind::number) {
    const double divisor = form.scale->number().real();
    const bool has_reciprocal = std::abs(divisor) >= std::numeric_limits<float>::min();
    scale = has_reciprocal ? AnyExpression(1 / divisor) : 1.0 / filled(dtype, {1, 1}, divisor, Kind::scalar);
  } else if (form.divides) {
    scale = 1.0 / cast(scale, dtype);
  } else if (scale.op() == Op::divide) {
    scale = 1.0 * scale;  // So that it isn't taken for a reciprocal.
  }
  return {Op::attention,
          {part(form.mask), part(form.queries), part(form.turned_keys), computed_in(part(form.values), dtype),
           scale},
          form.heads};
}

}  // namespace

bool is_container(const AnyExpression& node) { return node.op() == Op::leaf && node.kind() != Kind::number; }

const DensePtr& values_in(const AnyExpression& container) {
  if (const auto* matrix = std::get_if<SparsePtr>(&container.payload())) return (*matrix)->values;
  if (const auto* blocks = std::get_if<BlocksPtr>(&container.payload())) return (*blocks)->values;
  return std::get<DensePtr>(container.payload());
}

AnyExpression around(const DensePtr& values, const AnyExpression& container) {
  if (const auto* model = std::get_if<SparsePtr>(&container.payload())) {
    const SparsePtr matrix = make_sparse((*model)->pattern, values);
    matrix->members = (*model)->members;
    return {container.kind(), matrix};
  }
  if (const auto* model = std::get_if<BlocksPtr>(&container.payload()))
    return std::make_shared<BlocksState>(BlocksState{(*model)->shape, values, (*model)->layout});
  return {container.kind(), values};
}

AnyExpression leaf_of(const SparsePtr& state, bool has_members) {
  return {has_members ? Kind::sparse_blocks : Kind::sparse, state};
}

void assign_container(const AnyExpression& container, const AnyExpression& value) {
  std::visit(Overloaded{[&](const DensePtr& array) { assign_to(array, value); },
                        [&](const SparsePtr& matrix) { assign_to(matrix, value); },
                        [&](const BlocksPtr& blocks) { evaluate(TreeOf(value), blocks); },
                        [](const auto& /*other*/) { throw std::logic_error("it isn't a container"); }},
             container.payload());
}

AnyExpression copied(const AnyExpression& value) {
  const DType dtype = value.dtype();
  const Kind kind = value.kind();
  const AnyExpression result =
      has_pattern(kind)      ? AnyExpression(kind, sparse_zero(current_device(), dtype, 0, 0))
      : kind == Kind::blocks ? AnyExpression(blocks_shape(dtype, uniform_blocks(0, 0), Layout::row_major))
                             : AnyExpression(kind, dense_shape(dtype, 0, 1));
  assign_container(result, value);
  return result;
}

AnyExpression stored(const AnyExpression& value) { return value.op() == Op::leaf ? value : copied(value); }

AnyExpression filled(DType dtype, Extents extents, double value, Kind kind) {
  return {kind, dense_filled(dtype, extents.rows, extents.cols, Layout::row_major, value)};
}

AnyExpression expression_of(const Tree& tree) {
  std::vector<AnyExpression> made;
  for (const TreeNode& node : tree.nodes()) {
    if (node.op == Op::leaf) {
      made.push_back(node.kind == Kind::number   ? AnyExpression(node.number())
                     : node.kind == Kind::sparse ? leaf_of(node.held<SparsePtr>(), node.members.has_value())
                     : node.kind == Kind::blocks ? AnyExpression(node.held<BlocksPtr>())
                                                 : AnyExpression(node.kind, node.held<DensePtr>()));
      continue;
    }
    std::vector<AnyExpression> operands;
    operands.reserve(node.arg_count);
    for (int k = 0; k < node.arg_count; ++k) operands.push_back(made[tree.number_of(tree.arg(node, k))]);
    if (const auto form = attention_in(tree, node); form && node.op != Op::attention) {
      made.push_back(attention_of(tree, *form, made, node.dtype));
    } else if (is_rounding(node.op)) {
      const AnyExpression rounded =
          cast(operands.front(), node.op == rounding_to(DType::f16) ? DType::f16 : DType::bf16);
      made.push_back(computed_in(rounded, node.dtype));
    } else {
      made.push_back(cast({node.op, std::move(operands), node.payload, node.dtype}, node.dtype));
    }
  }
  return made.back();
}

bool has_node(const AnyExpression& root, const std::function<bool(const AnyExpression&)>& test) {
  std::unordered_set<const void*> seen;
  const std::function<bool(const AnyExpression&)> search = [&](const AnyExpression& node) {
    return seen.insert(node.identity()).second &&
           (test(node) || std::ranges::any_of(node.operands(), search));
  };
  return search(root);
}

}  // namespace lacuna::detail::derivative
