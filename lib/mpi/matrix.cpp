#include "mpi/matrix.hpp"

#include "base/message.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/front/selection.hpp"

namespace lacuna::detail {
namespace {

AnyExpression oriented(const SparsePtr& block, bool is_transposed, bool is_conjugated) {
  const AnyExpression turned = is_transposed ? transpose(block) : AnyExpression(block);
  return is_conjugated ? conj(turned) : turned;
}

DistributedPtr completed(DistributedRows matrix) {
  const Index entries = matrix.own->values->rows + matrix.ghost->values->rows;
  matrix.all_entries =
      static_cast<Index>(matrix.communicator().combined(ReduceOp::sum, static_cast<double>(entries)));
  if (matrix.ghost->values->rows > 0) {
    const AnyVector counts = vector_of(row_sums(spones(abs(matrix.ghost))), matrix.rows->count());
    matrix.border = selection_of(Selector(find_nonzeros(*counts.state())));
    matrix.border_rows = formed(select(matrix.ghost, rows_only(matrix.border)));
  }
  return std::make_shared<DistributedRows>(std::move(matrix));
}

class DistributedProduct final : public DistributedMap {
 public:
  explicit DistributedProduct(OrientedMatrix matrix) : matrix_(std::move(matrix)) {}

  PartitionPtr rows() const override { return matrix_.rows(); }
  PartitionPtr cols() const override { return matrix_.cols(); }

  int describe(Tree& tree, const DensePtr& operand) override {
    const DistributedRows& stored = matrix_.stored();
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

SparsePtr DistributedRows::joined() const { return formed({Op::block_matrix, {own, ghost}, Grid{2}}); }

void DistributedRows::multiply(const AnyVector& x, AnyVector y, bool is_transposed,
                               bool is_conjugated) const {
  const auto own_part = [&] { y = oriented(own, is_transposed, is_conjugated) * x; };
  if (is_transposed) {
    const AnyExpression ghost_part =
        border_rows ? oriented(border_rows, true, is_conjugated) * select(x, rows_only(border)) : 0.0;
    return halo->add_to_owners(ghost_part, y, own_part);
  }
  const AnyVector ghosts = halo->fetch(x, own_part);
  if (border_rows)
    evaluate_selected(TreeOf(oriented(border_rows, false, is_conjugated) * ghosts), y.state(),
                      rows_only(border), Combine::add);
}

DistributedPtr distributed_rows(PartitionPtr rows, PartitionPtr cols, RowBlocks blocks,
                                std::vector<Index> ghosts) {
  auto halo = std::make_shared<Halo>(cols, std::move(ghosts));
  return completed({std::move(blocks), std::move(rows), std::move(cols), std::move(halo)});
}

DistributedPtr with_blocks(const DistributedRows& model, RowBlocks blocks) {
  return completed({std::move(blocks), model.rows, model.cols, model.halo});
}

const DistributedRows& OrientedMatrix::stored() const {
  if (!share->matrix) fail<ShapeError>("this distributed matrix has no entries yet; assign to it first");
  return *share->matrix;
}

PartitionPtr OrientedMatrix::rows() const { return is_transposed ? stored().cols : stored().rows; }
PartitionPtr OrientedMatrix::cols() const { return is_transposed ? stored().rows : stored().cols; }

std::shared_ptr<DistributedMap> product_map(const OrientedMatrix& matrix) {
  return std::make_shared<DistributedProduct>(matrix);
}

Index entries_of_all_ranks(const DistributedRows& matrix) { return matrix.all_entries; }

void optimize(const DistributedRows& matrix) { optimize(current_device(), matrix.own); }

}  // namespace lacuna::detail
