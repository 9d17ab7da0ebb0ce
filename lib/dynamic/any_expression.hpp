#pragma once

#include <unordered_map>
#include <vector>

#include "lacuna/ir/type_rules.hpp"
#include "lacuna/run/evaluate.hpp"
#include "lacuna/run/fill.hpp"
#include "run/context_state.hpp"

// Expressions whose kind and scalar type are known at run time, so that the solvers and Python read as maths
// and are compiled once. They follow the typed nodes' rules, and make the same trees.
namespace lacuna::detail {

/// A node of the graph, which never changes. Copies share it, and a node that is used twice is computed once.
class AnyExpression {
 public:
  AnyExpression(double number) : AnyExpression(std::complex<double>(number)) {}
  AnyExpression(std::complex<double> number);
  AnyExpression(const SparsePtr& matrix);
  AnyExpression(const BlocksPtr& blocks);
  AnyExpression(const OperatorPtr& matrix);
  AnyExpression(Kind kind, const DensePtr& state);
  AnyExpression(Kind kind, const SparsePtr& state);

  /// Any operation. `given` is as for infer(). Throws Error where the typed node wouldn't compile, and
  /// ShapeError where its statement would.
  AnyExpression(Op op, std::vector<AnyExpression> operands, Payload payload = {}, DType given = DType::f32);

  Op op() const;
  Signature signature() const;
  Kind kind() const { return signature().kind; }
  DType dtype() const { return signature().dtype; }

  /// A container's are those that it has now.
  Extents extents() const;
  Index rows() const { return extents().rows; }
  Index cols() const { return extents().cols; }
  Index members() const;  // Of SparseBlocks.

  /// The most operations between it and an operand.
  int depth() const;
  const Payload& payload() const;
  std::span<const AnyExpression> operands() const;
  const void* identity() const { return node_.get(); }
  bool has_other_owners() const { return node_.use_count() > 1; }

  /// Adds its nodes, and returns the number of the last.
  int describe(Tree& tree) const;

  // As friends, these aren't found for the pointers that convert to an expression.
  friend AnyExpression operator<(const AnyExpression& a, const AnyExpression& b) {
    return {Op::less, {a, b}};
  }
  friend AnyExpression operator>(const AnyExpression& a, const AnyExpression& b) {
    return {Op::less, {b, a}};
  }
  friend AnyExpression operator<=(const AnyExpression& a, const AnyExpression& b) {
    return {Op::less_equal, {a, b}};
  }
  friend AnyExpression operator>=(const AnyExpression& a, const AnyExpression& b) {
    return {Op::less_equal, {b, a}};
  }
  friend AnyExpression operator&&(const AnyExpression& a, const AnyExpression& b) {
    return {Op::both, {a, b}};
  }
  friend AnyExpression operator||(const AnyExpression& a, const AnyExpression& b) {
    return {Op::either, {a, b}};
  }
  friend AnyExpression operator!(const AnyExpression& mask) { return {Op::equal, {mask, 0.0}}; }

 private:
  struct AnyNode;
  class Describer;

  std::shared_ptr<const AnyNode> node_;
};

/// An expression's tree, on the current context.
struct TreeOf : Tree {
  explicit TreeOf(const AnyExpression& expression) : Tree(current_device()) { expression.describe(*this); }
};

/// Rebuilds graphs with some of their nodes replaced. Nodes that the graphs share stay shared.
class Rewriter {
 public:
  /// `replacement` gives nothing for a node that is to stay.
  explicit Rewriter(std::function<std::optional<AnyExpression>(const AnyExpression&)> replacement)
      : replacement_(std::move(replacement)) {}

  AnyExpression operator()(const AnyExpression& expression);

 private:
  std::function<std::optional<AnyExpression>(const AnyExpression&)> replacement_;
  std::unordered_map<const void*, std::pair<AnyExpression, AnyExpression>>
      done_;  // Each node, and what it became.
};

}  // namespace lacuna::detail
