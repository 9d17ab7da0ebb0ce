#include "ir/attention_form.hpp"

#include "base/message.hpp"

namespace lacuna::detail {
namespace {

/// Steps down through casts that change nothing, and through the first scaling, which it notes.
const TreeNode& below_scale(const Tree& tree, const TreeNode& node, AttentionForm& form) {
  if (node.op == Op::cast && node.dtype == tree.arg(node, 0).dtype)
    return below_scale(tree, tree.arg(node, 0), form);
  if (form.scale != nullptr || (node.op != Op::multiply && node.op != Op::divide)) return node;
  const int number = node.op == Op::multiply && !is_array(tree.arg(node, 0).kind) ? 0 : 1;
  if (is_array(tree.arg(node, number).kind)) return node;
  form.scale = &tree.arg(node, number);
  form.divides = node.op == Op::divide;
  return below_scale(tree, tree.arg(node, 1 - number), form);
}

}  // namespace

std::optional<AttentionForm> attention_in(const Tree& tree, const TreeNode& node) {
  const auto operand = [&](int number) { return &tree.arg(node, number); };
  if (node.op == Op::attention) {
    const bool divides = operand(4)->op == Op::divide;
    const TreeNode* scale = divides ? &tree.arg(*operand(4), 1) : operand(4);
    return AttentionForm{operand(0), operand(1), operand(2), operand(3), scale, divides, node.held<Index>()};
  }
  if (node.op != Op::product || is_complex(node.dtype) || operand(1)->kind != Kind::matrix)
    return std::nullopt;
  const TreeNode* weights = operand(0);
  while (weights->op == Op::cast && weights->dtype == tree.arg(*weights, 0).dtype)
    weights = &tree.arg(*weights, 0);
  if (weights->op != Op::row_softmax || weights->kind != Kind::sparse) return std::nullopt;
  AttentionForm form{.values = operand(1)};
  const TreeNode& scores = below_scale(tree, tree.arg(*weights, 0), form);
  if (scores.op != Op::multiply) return std::nullopt;
  const int masked = tree.arg(scores, 0).kind == Kind::sparse ? 1 : 0;
  form.mask = &tree.arg(scores, 1 - masked);
  const TreeNode& product = below_scale(tree, tree.arg(scores, masked), form);
  if (product.op != Op::product) return std::nullopt;
  form.queries = &tree.arg(product, 0);
  form.turned_keys = &tree.arg(product, 1);
  if (form.queries->kind != Kind::matrix || form.turned_keys->kind != Kind::matrix ||
      greater(form.queries->cols, node.cols) > widest_head)
    return std::nullopt;
  return form;
}

void check_attention(const Tree& tree, const TreeNode& node) {
  const TreeNode& graph = tree.arg(node, 0);
  const TreeNode& queries = tree.arg(node, 1);
  const TreeNode& turned_keys = tree.arg(node, 2);
  const TreeNode& values = tree.arg(node, 3);
  const Index heads = node.held<Index>();
  if (queries.rows != graph.rows || turned_keys.cols != graph.cols || values.rows != graph.cols)
    fail<ShapeError>("attention: a graph of ", graph.rows, " x ", graph.cols, " needs ", graph.rows,
                     " queries and ", graph.cols, " keys and values, but there are ", queries.rows, ", ",
                     turned_keys.cols, " and ", values.rows);
  if (queries.cols != turned_keys.rows)
    fail<ShapeError>("attention: the queries have ", queries.cols, " columns, but the keys have ",
                     turned_keys.rows);
  if (heads < 1 || queries.cols % heads != 0 || values.cols % heads != 0)
    fail<ShapeError>("attention: ", heads, " heads can't share ", queries.cols, " columns of queries and ",
                     values.cols, " of values equally");
  if (const Index width = greater(queries.cols, values.cols) / heads; width > widest_head)
    fail<ShapeError>("attention: a head has ", width, " columns, but may have at most ", widest_head,
                     "; use more heads, or write the statement with row_softmax()");
}

}  // namespace lacuna::detail
