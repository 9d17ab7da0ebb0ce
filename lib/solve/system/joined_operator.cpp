// An operator made of blocks.
#include "lacuna/solve/operator_blocks.hpp"

#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "ir/placement.hpp"

namespace lacuna::detail {
namespace {

class JoinedOperator final : public Operator {
 public:
  JoinedOperator(DType type, const Placement& placement)
      : Operator(type, placement.rows, placement.cols), corners_(placement.corners) {
    has_adjoint = can_be_captured = true;
    for (const TreeNode* part : placement.parts) {
      const OperatorPtr& block = blocks_.emplace_back(part->held<OperatorPtr>());
      has_adjoint = has_adjoint && block->has_adjoint;
      can_be_captured = can_be_captured && block->can_be_captured;
    }
  }

  void apply(const DensePtr& in, const DensePtr& out) override { add_up(*in, out, false); }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { add_up(*in, out, true); }
  std::string describe() const override {
    std::string lines = text("an operator of ", blocks_.size(), " blocks:");
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      lines +=
          indented(text("\nAt row ", corners_[k].row, " and column ", corners_[k].col, ", ", blocks_[k]->rows,
                        " x ", blocks_[k]->cols, ": ", indented(blocks_[k]->describe(), 2)),
                   2);
    }
    return lines;
  }

 private:
  void add_up(const DenseState& in, const DensePtr& out, bool is_adjoint) const {
    const auto rows_of = [](const DenseState& whole, Index first, Index count) {
      DenseState part = part_of(whole, {first, count, 1}, {0, whole.cols, 1});
      part.is_view = true;
      return std::make_shared<DenseState>(part);
    };
    fill_dense(out, 0);
    for (std::size_t k = 0; k < blocks_.size(); ++k) {
      const DensePtr by_rows = rows_of(is_adjoint ? in : *out, corners_[k].row, blocks_[k]->rows);
      const DensePtr by_cols = rows_of(is_adjoint ? *out : in, corners_[k].col, blocks_[k]->cols);
      if (is_adjoint) {
        assign_to(by_cols, as_block(by_cols) + adjoint(blocks_[k]) * as_block(by_rows));
      } else {
        assign_to(by_rows, as_block(by_rows) + blocks_[k] * as_block(by_cols));
      }
    }
  }

  std::vector<OperatorPtr> blocks_;
  std::vector<Position> corners_;
};

}  // namespace

OperatorPtr joined_operator(DType dtype, const std::vector<OperatorBlock>& blocks, int cols) {
  std::vector<AnyExpression> operands;
  operands.reserve(blocks.size());
  for (const OperatorBlock& block : blocks)
    operands.push_back(block.product ? AnyExpression(block.product) : AnyExpression(block.number));
  const TreeOf tree(cols == 0 ? AnyExpression(Op::join_diagonal, operands)
                              : AnyExpression(Op::block_matrix, operands, Grid{cols}));
  return std::make_shared<JoinedOperator>(dtype, placement_of(tree, tree.root()));
}

}  // namespace lacuna::detail
