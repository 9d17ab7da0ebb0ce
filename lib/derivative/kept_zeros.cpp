#include "derivative/kept_zeros.hpp"

#include "derivative/gradient.hpp"
#include "storage/patterns.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

using Rewrite = std::function<AnyExpression(const AnyExpression&)>;

bool reads_pattern(Op op) {
  return op == Op::spones || op == Op::row_softmax || op == Op::attention || op == Op::semiring_product;
}

/// Null unless the node has the pattern of a container with kept zeros.
PatternPtr visible_part_of(const AnyExpression& node) {
  if (node.op() == Op::with_values) return visible_part_of(node.operands().front());
  const auto* matrix = std::get_if<SparsePtr>(&node.payload());
  return matrix != nullptr ? (*matrix)->pattern->without_kept_zeros : nullptr;
}

AnyExpression with_zeros(const AnyExpression& array) {
  if (has_pattern(array.kind())) return array;
  const QueueLock lock(current_device());
  const Entries all(full_pattern(current_device(), array.rows(), array.cols()), std::nullopt);
  return {Op::with_values, {all.matrix_of(DType::f32, 0), {Op::flatten, {array}}}};
}

/// `others` rewrites the operands that have no say in the pattern.
AnyExpression without_kept_zeros(const AnyExpression& value, const Rewrite& others) {
  return Rewriter([&](const AnyExpression& node) -> std::optional<AnyExpression> {
    if (const PatternPtr part = visible_part_of(node))
      return hadamard(Entries(part, std::nullopt).matrix_of(node.dtype(), 1), others(node));
    if (!has_pattern(node.kind()) || node.op() == Op::with_values) return others(node);
    return std::nullopt;
  })(value);
}

}  // namespace

bool drops_only_zeros(const AnyExpression& node) {
  return node.op() == Op::prune && std::get<double>(node.payload()) == 0;
}

AnyExpression keeping_zeros(Tape& tape, const AnyExpression& root) {
  const auto may_keep = [](const AnyExpression& node) {
    return drops_only_zeros(node) || visible_part_of(node);
  };
  if (!has_node(root, may_keep)) return root;
  Rewriter keeping([&](const AnyExpression& node) -> std::optional<AnyExpression> {
    if (drops_only_zeros(node) && tape.follows(node)) return with_zeros(keeping(node.operands().front()));
    if (!reads_pattern(node.op())) return std::nullopt;
    std::vector<AnyExpression> operands;
    for (const AnyExpression& operand : node.operands())
      operands.push_back(without_kept_zeros(operand, std::ref(keeping)));
    return AnyExpression(node.op(), std::move(operands), node.payload(), node.dtype());
  });
  return keeping(root);
}

PatternPtr pattern_without_kept_zeros(Tape& tape, const AnyExpression& value) {
  const auto keeps = [&](const AnyExpression& node) {
    return visible_part_of(node) || (drops_only_zeros(node) && tape.follows(node));
  };
  if (!has_pattern(value.kind()) || !has_node(value, keeps)) return nullptr;
  return Entries(without_kept_zeros(value, std::identity())).pattern();
}

void hide_kept_zeros(SparseState& matrix, const PatternPtr& visible) {
  const QueueLock lock(current_device());
  const bool has_none = visible->csr.nnz == matrix.pattern->csr.nnz;
  if (matrix.is_view || matrix.pattern->without_kept_zeros == (has_none ? nullptr : visible)) return;
  // Other matrices share the pattern, and may show all of it.
  const PatternPtr whole = owned(matrix.pattern);
  const auto marked = std::make_shared<Pattern>();
  std::tie(marked->csr, marked->offsets, marked->columns, marked->cuts, marked->is_diagonal) =
      std::tie(whole->csr, whole->offsets, whole->columns, whole->cuts, whole->is_diagonal);
  marked->without_kept_zeros = has_none ? nullptr : owned(visible);
  matrix.pattern = marked;
}

}  // namespace lacuna::detail::derivative
