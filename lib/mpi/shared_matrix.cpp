#include "mpi/shared_matrix.hpp"

#include "base/message.hpp"
#include "lacuna/front/selection.hpp"
#include "solve/real_vectors.hpp"

namespace lacuna::detail {
namespace {

AnyExpression oriented(const SparsePtr& block, bool is_transposed, bool is_conjugated) {
  const AnyExpression turned = is_transposed ? AnyExpression(Op::transpose, {block}) : AnyExpression(block);
  return is_conjugated ? AnyExpression(Op::conj, {turned}) : turned;
}

SharedPtr completed(SharedMatrix matrix) {
  const Index entries = matrix.own->values->rows + matrix.ghost->values->rows;
  matrix.all_entries =
      static_cast<Index>(matrix.communicator().combined(ReduceOp::sum, static_cast<double>(entries)));
  if (matrix.ghost->values->rows > 0) {
    const AnyVector counts =
        vector_of(row_sums_of({Op::spones, {abs_of(matrix.ghost)}}), matrix.rows->count());
    matrix.border = selection_of(Selector(find_nonzeros(*counts.state())));
    matrix.border_rows = formed({Op::select, {matrix.ghost}, rows_only(matrix.border)});
  }
  return std::make_shared<SharedMatrix>(std::move(matrix));
}

class SharedOperator final : public RowShare {
 public:
  explicit SharedOperator(SharedPtr given)
      : RowShare(given->dtype(), given->rows->count(), given->cols->count()), matrix_(std::move(given)) {
    has_adjoint = true;
  }

  void apply(const DensePtr& in, const DensePtr& out) override {
    matrix_->multiply(AnyVector(in), AnyVector(out), false, false);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override {
    matrix_->multiply(AnyVector(in), AnyVector(out), true, true);
  }
  AnyVector extended(const AnyVector& own) const override { return matrix_->halo->extended(own); }
  std::string describe() const override {
    return text("a matrix on ", matrix_->communicator().size(), " ranks");
  }

 private:
  SharedPtr matrix_;
};

class SharedProduct final : public DistributedMap {
 public:
  explicit SharedProduct(OrientedMatrix matrix) : matrix_(std::move(matrix)) {}

  PartitionPtr rows() const override { return matrix_.rows(); }
  PartitionPtr cols() const override { return matrix_.cols(); }

  int describe(Tree& tree, const DensePtr& operand) override {
    const SharedMatrix& stored = matrix_.stored();
    const AnyVector x(operand);
    if (stored.communicator().size() == 1)
      return (oriented(stored.own, matrix_.is_transposed, matrix_.is_conjugated) * x).describe(tree);
    const AnyVector y = unset_vector(x.dtype(), rows()->count());
    stored.multiply(x, y, matrix_.is_transposed, matrix_.is_conjugated);
    return y.describe(tree);
  }

 private:
  OrientedMatrix matrix_;
};

}  // namespace

SparsePtr SharedMatrix::joined() const { return formed({Op::block_matrix, {own, ghost}, Grid{2}}); }

void SharedMatrix::multiply(const AnyVector& x, AnyVector y, bool is_transposed, bool is_conjugated) const {
  const auto own_part = [&] { y = oriented(own, is_transposed, is_conjugated) * x; };
  if (is_transposed) {
    const AnyExpression ghost_part = border_rows ? oriented(border_rows, true, is_conjugated) *
                                                       AnyExpression(Op::select, {x}, rows_only(border))
                                                 : 0.0;
    return halo->add_to_owners(ghost_part, y, own_part);
  }
  const AnyVector ghosts = halo->fetch(x, own_part);
  if (border_rows)
    evaluate_selected(TreeOf(oriented(border_rows, false, is_conjugated) * ghosts), y.state(),
                      rows_only(border), Combine::add);
}

SharedPtr shared_matrix(PartitionPtr rows, PartitionPtr cols, RowBlocks blocks, std::vector<Index> ghosts) {
  auto halo = std::make_shared<Halo>(cols, std::move(ghosts));
  return completed({std::move(blocks), std::move(rows), std::move(cols), std::move(halo)});
}

SharedPtr with_blocks(const SharedMatrix& model, RowBlocks blocks) {
  return completed({std::move(blocks), model.rows, model.cols, model.halo});
}

std::shared_ptr<RowShare> shared_operator(const SharedPtr& matrix) {
  return std::make_shared<SharedOperator>(matrix);
}

const SharedMatrix& OrientedMatrix::stored() const {
  if (!share->matrix) fail<ShapeError>("this distributed matrix has no entries yet; assign to it first");
  return *share->matrix;
}

PartitionPtr OrientedMatrix::rows() const { return is_transposed ? stored().cols : stored().rows; }
PartitionPtr OrientedMatrix::cols() const { return is_transposed ? stored().rows : stored().cols; }

std::shared_ptr<DistributedMap> product_map(const OrientedMatrix& matrix) {
  return std::make_shared<SharedProduct>(matrix);
}

Index entries_of_all_ranks(const SharedMatrix& matrix) { return matrix.all_entries; }

void optimize(const SharedMatrix& matrix) { optimize(current_device(), matrix.own); }

}  // namespace lacuna::detail
