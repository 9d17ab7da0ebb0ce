#pragma once

#include "ir/program.hpp"

namespace lacuna::detail {

/// What the lowering rules share: the tree, slots for its operands, and the program so far.
class ProgramBuilder {
 public:
  /// Dense temporaries and Blocks take `layout`, the destination's.
  ProgramBuilder(const Frame& frame, Layout layout);

  const Frame& frame() const { return frame_; }
  const Tree& tree() const { return tree_; }
  Device& device() const { return frame_.device(); }
  const TreeNode& arg(const TreeNode& node, int number) const { return tree().arg(node, number); }
  int number_of(const TreeNode& node) const { return tree().number_of(node); }

  DenseSlotPtr dense_operand(int number) const { return dense_[number]; }
  SparseSlotPtr sparse_operand(int number) const { return sparse_[number]; }
  DenseSlotPtr dense_leaf(const TreeNode& node) const {
    return std::get<DenseSlotPtr>(leaves_[number_of(node)]);
  }
  SparseSlotPtr sparse_leaf(const TreeNode& node) const {
    return std::get<SparseSlotPtr>(leaves_[number_of(node)]);
  }
  BlocksSlotPtr blocks_leaf(const TreeNode& node) const;

  /// From now on the node is a leaf, whose value is in this temporary.
  void share(const TreeNode& node, AnySlot value);

  DenseSlotPtr temporary(DType dtype, Index rows, Index cols) {
    return temporary(dtype, rows, cols, layout_);
  }
  DenseSlotPtr temporary(DType dtype, Index rows, Index cols, Layout layout) {
    return program_.temporary(dtype, rows, cols, layout);
  }
  DenseSlotPtr column(DType dtype, Index rows) { return temporary(dtype, rows, 1, Layout::row_major); }
  SparseSlotPtr sparse_temporary(DType dtype, Index rows, Index cols, Index members = 1);

  /// The facts for a product with this many columns. The program is then valid only while their FormatKey is
  /// unchanged.
  MatrixFacts facts(const SparseRef& matrix, Index columns);

  void emit(Operation operation) { program_.operations.push_back(std::move(operation)); }
  std::span<const Operation> operations() const { return program_.operations; }
  bool can_take_back(std::size_t count) const { return count >= shared_operations_; }

  /// Leaves only the first `count` operations.
  void take_back(std::size_t count) {
    while (program_.operations.size() > count) program_.operations.pop_back();
  }
  Operation& last() { return program_.operations.back(); }
  void mark_provisional() { program_.is_provisional = true; }
  Program finish();

  Layout block_layout;  // In which Blocks are combined element by element.

 private:
  const Frame& frame_;
  Tree tree_;
  std::vector<AnySlot> leaves_;        // For each node.
  std::size_t shared_operations_ = 0;  // Those that compute the leaves which aren't operands.
  Layout layout_;
  std::vector<DenseSlotPtr> dense_;    // The operands.
  std::vector<SparseSlotPtr> sparse_;  // The operands, and then the temporaries.
  Program program_;
};

}  // namespace lacuna::detail
