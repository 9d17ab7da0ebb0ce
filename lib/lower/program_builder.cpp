#include "lower/program_builder.hpp"

#include "formats/packed_copies.hpp"

namespace lacuna::detail {

ProgramBuilder::ProgramBuilder(const Frame& frame, Layout layout)
    : block_layout(layout), frame_(frame), tree_(frame.device()), layout_(layout) {
  program_.dense_slots = program_.dense_operands = static_cast<int>(frame.dense_operands().size());
  for (int number = 0; number < program_.dense_operands; ++number)
    dense_.push_back(std::make_shared<DenseSlot>(frame.slot_for(number)));
  for (const SparsePtr* operand : frame.sparse_operands()) {
    const SparsePtr& matrix = *operand;
    const int number = program_.sparse_slots++;
    sparse_.push_back(std::make_shared<SparseSlot>(SparseSlot{number, matrix->rows, matrix->cols,
                                                              dense_[frame.values_of(number)], true,
                                                              matrix->pattern, false, matrix->members}));
  }
  tree_.copy(frame.tree());
  for (const TreeNode& node : tree_.nodes()) {
    const int operand = frame.operand_of(number_of(node));
    leaves_.push_back(operand < 0                 ? AnySlot()
                      : node.kind == Kind::sparse ? AnySlot(sparse_[operand])
                                                  : dense_[operand]);
  }
}

void ProgramBuilder::share(const TreeNode& node, AnySlot value) {
  leaves_[number_of(node)] = std::move(value);
  tree_.make_leaf(number_of(node));
  shared_operations_ = program_.operations.size();
}

BlocksSlotPtr ProgramBuilder::blocks_leaf(const TreeNode& node) const {
  return std::make_shared<BlocksSlot>(
      BlocksSlot{number_of(node), dense_leaf(node), node.held<BlocksPtr>()->layout});
}

SparseSlotPtr ProgramBuilder::sparse_temporary(DType dtype, Index rows, Index cols, Index members) {
  return sparse_.emplace_back(std::make_shared<SparseSlot>(
      SparseSlot{program_.sparse_slots++, rows, cols, column(dtype, 0), false, {}, false, members}));
}

MatrixFacts ProgramBuilder::facts(const SparseRef& matrix, Index columns) {
  const SparseSlot& slot = *matrix.slot;
  const bool transposed = matrix.flags.transposed;
  if (!slot.is_operand)
    return shape_facts(slot.rows, slot.cols, slot.known_pattern ? slot.known_pattern->csr.nnz : -1,
                       slot.dtype(), transposed);
  const MatrixFacts found = facts_of(device(), **frame_.sparse_operands()[slot.number], transposed, columns);
  program_.guards.push_back({slot.number, transposed, columns, format_key_of(found, device().info())});
  return found;
}

Program ProgramBuilder::finish() {
  for (const SparseSlotPtr& slot : sparse_) slot->known_pattern.reset();
  return std::move(program_);
}

}  // namespace lacuna::detail
