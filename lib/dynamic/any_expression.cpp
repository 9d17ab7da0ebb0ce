#include "dynamic/any_expression.hpp"

#include "base/overloaded.hpp"
#include "storage/blocks.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

struct AnyExpression::AnyNode {
  Op op;
  Signature signature;
  Payload payload;
  std::vector<AnyExpression> operands = {};
  int depth = 0;
  Extents extents = {1, 1};
  BlockShapePtr block_shape = {};
  Index members = 0;
};

/// Adds each node to a tree once, however many paths lead to it.
class AnyExpression::Describer {
 public:
  explicit Describer(Tree& tree) : tree_(tree) {}

  int add(const AnyExpression& expression) {
    const AnyNode& node = *expression.node_;
    if (node.op == Op::leaf) return add_leaf(node);
    // A shallow node is quicker to add again than to look up.
    const bool is_noted = node.depth > 2 && expression.has_other_owners();
    if (const auto known = is_noted ? numbers_.find(&node) : numbers_.end(); known != numbers_.end())
      return known->second;
    const std::size_t first = args_.size();
    for (const AnyExpression& operand : node.operands) args_.push_back(add(operand));
    const int number = tree_.node(node.op, node.signature.kind, node.signature.dtype,
                                  std::span(args_).subspan(first), node.payload);
    args_.resize(first);
    if (is_noted) numbers_.emplace(&node, number);
    return number;
  }

  int add_leaf(const AnyNode& node) {
    const auto [kind, dtype] = node.signature;
    return kind == Kind::number   ? tree_.leaf(kind, dtype, std::get<std::complex<double>>(node.payload))
           : has_pattern(kind)    ? tree_.leaf(kind, dtype, std::get<SparsePtr>(node.payload))
           : kind == Kind::blocks ? tree_.leaf(kind, dtype, std::get<BlocksPtr>(node.payload))
                                  : tree_.leaf(kind, dtype, std::get<DensePtr>(node.payload));
  }

 private:
  Tree& tree_;
  Arena<1024> arena_;
  std::pmr::vector<int> args_{arena_.get()};
  std::pmr::unordered_map<const AnyNode*, int> numbers_{arena_.get()};
};

AnyExpression::AnyExpression(std::complex<double> number)
    : node_(std::make_shared<AnyNode>(
          AnyNode{Op::leaf, {Kind::number, number_type(number.imag() != 0)}, number})) {}

AnyExpression::AnyExpression(const SparsePtr& matrix) : AnyExpression(Kind::sparse, matrix) {}

AnyExpression::AnyExpression(Kind kind, const SparsePtr& state)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {kind, state->dtype()}, state})) {}

AnyExpression::AnyExpression(const BlocksPtr& blocks)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {Kind::blocks, blocks->values->dtype}, blocks})) {}

AnyExpression::AnyExpression(const OperatorPtr& matrix)
    : AnyExpression(Op::linear_operator, {}, matrix, matrix->dtype) {}

AnyExpression::AnyExpression(Kind kind, const DensePtr& state)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {kind, state->dtype}, state})) {}

/// The shape comes from a tree of this one node, so that there is one set of rules.
AnyExpression::AnyExpression(Op op, std::vector<AnyExpression> operands, Payload payload, DType given) {
  Tree tree(current_device());
  Arena<128> arena;
  std::pmr::vector<Signature> signatures(arena.get());
  std::pmr::vector<int> args(arena.get());
  int depth = 0;
  for (const AnyExpression& operand : operands) {
    const AnyNode& own = *operand.node_;
    const auto [kind, dtype] = signatures.emplace_back(own.signature);
    const auto* blocks = std::get_if<BlocksPtr>(&own.payload);
    args.push_back(kind == Kind::number ? tree.leaf(kind, dtype, std::get<std::complex<double>>(own.payload))
                   : blocks != nullptr
                       ? tree.leaf(kind, dtype, *blocks)
                       : tree.stand_in(kind, dtype, operand.extents(), own.block_shape, operand.members()));
    depth = greater(depth, own.depth + 1);
  }
  const Typing typing = infer(op, signatures, given);
  refuse_at_run_time(typing.misuse);
  tree.node(op, typing.kind, typing.dtype, args, payload);
  const TreeNode& shaped = tree.root();
  node_ = std::make_shared<AnyNode>(AnyNode{op,
                                            {typing.kind, typing.dtype},
                                            std::move(payload),
                                            std::move(operands),
                                            depth,
                                            {shaped.rows, shaped.cols},
                                            shaped.block_shape,
                                            shaped.members.value_or(0)});
}

Op AnyExpression::op() const { return node_->op; }
Signature AnyExpression::signature() const { return node_->signature; }
int AnyExpression::depth() const { return node_->depth; }
const Payload& AnyExpression::payload() const { return node_->payload; }
std::span<const AnyExpression> AnyExpression::operands() const { return node_->operands; }

Extents AnyExpression::extents() const {
  return std::visit(Overloaded{[&](const DensePtr& array) {
                                 return Extents{array->rows, kind() == Kind::vector ? 1 : array->cols};
                               },
                               [](const SparsePtr& matrix) {
                                 return Extents{matrix->rows, matrix->cols};
                               },
                               [](const OperatorPtr& matrix) {
                                 return Extents{matrix->rows, matrix->cols};
                               },
                               [](const BlocksPtr& blocks) {
                                 return Extents{blocks->shape->values, 1};
                               },
                               [&](const auto& /*other*/) { return node_->extents; }},
                    node_->payload);
}

Index AnyExpression::members() const {
  const auto* state = std::get_if<SparsePtr>(&node_->payload);
  return state != nullptr ? size_of(**state).members : node_->members;
}

int AnyExpression::describe(Tree& tree) const { return Describer(tree).add(*this); }

AnyExpression Rewriter::operator()(const AnyExpression& expression) {
  if (const auto known = done_.find(expression.identity()); known != done_.end()) return known->second.second;
  std::optional<AnyExpression> result = replacement_(expression);
  if (!result) {
    std::vector<AnyExpression> operands;
    for (const AnyExpression& operand : expression.operands()) operands.push_back((*this)(operand));
    const bool is_same = std::ranges::equal(operands, expression.operands(), {}, &AnyExpression::identity,
                                            &AnyExpression::identity);
    result = is_same ? expression
                     : AnyExpression(expression.op(), std::move(operands), expression.payload(),
                                     expression.dtype());
  }
  return done_.try_emplace(expression.identity(), expression, *result).first->second.second;
}

}  // namespace lacuna::detail
