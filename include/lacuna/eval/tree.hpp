#pragma once

#include <complex>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lacuna/core/operation.hpp"
#include "lacuna/data/blocks_state.hpp"
#include "lacuna/data/sparse_state.hpp"

// An expression without its types. Everything from here on is compiled once, in the library.
namespace lacuna::detail {

struct TreeNode {
  Op op = Op::leaf;
  Kind kind = Kind::number;
  DType dtype = DType::f64;
  int first_arg = 0;
  int arg_count = 0;
  Index rows = 1;
  Index cols = 1;
  std::complex<double> number;
  std::shared_ptr<void> state;    // A leaf's state, or a functor's CompiledMap.
  const void* payload = nullptr;  // The typed node's, which outlives the tree.
  BlockShapePtr block_shape;      // Of Blocks, and of a matrix made from them.
};

/// Nodes in the order they were added, so the last is the root. Adding one checks its shapes.
class Tree {
 public:
  Tree();

  int leaf(Kind kind, DType dtype, std::complex<double> number);
  int leaf(Kind kind, DType dtype, const DensePtr& state);
  int leaf(Kind kind, DType dtype, const SparsePtr& state);
  int leaf(Kind kind, DType dtype, const BlocksPtr& state);
  int node(Op op, Kind kind, DType dtype, std::span<const int> args, const void* payload = nullptr,
           std::shared_ptr<void> state = {});

  const std::vector<TreeNode>& nodes() const { return nodes_; }
  const TreeNode& root() const { return nodes_.back(); }
  const TreeNode& arg(const TreeNode& node, int number) const {
    return nodes_[static_cast<std::size_t>(
        args_[static_cast<std::size_t>(node.first_arg) + static_cast<std::size_t>(number)])];
  }

 private:
  int add(TreeNode node);

  std::vector<TreeNode> nodes_;
  std::vector<int> args_;
};

void evaluate(const Tree& tree, const DensePtr& destination);
void evaluate(const Tree& tree, const SparsePtr& destination);
void evaluate(const Tree& tree, const BlocksPtr& destination);

/// destination(rows, cols) = root, or += root. A number or a scalar stands for every element.
void evaluate_selected(const Tree& tree, const DensePtr& destination, const Selection& rows,
                       const Selection& cols, bool adds);

std::string explain(const Tree& tree, const DensePtr& destination);
std::string explain(const Tree& tree, const SparsePtr& destination);
std::string explain(const Tree& tree, const BlocksPtr& destination);

/// Reduces the tree's root. For a dot product the root is the operands' element-wise product, not formed.
DensePtr reduce(const Tree& tree, ReduceOp op, DType result_type);

}  // namespace lacuna::detail
