// The derivatives of the operations that only move values.
#include "derivative/pullback.hpp"
#include "dynamic/vectors.hpp"
#include "ir/placement.hpp"
#include "lacuna/front/lists.hpp"
#include "lacuna/front/selection.hpp"
#include "storage/assembly.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

const Selection every{true, {}, {}};

Selection run_of(Index first, Index count, Index step = 1) { return {false, {first, count, step}, {}}; }

/// Zeros of these extents, with the values added to the chosen elements.
AnyExpression scattered(const AnyExpression& values, Extents extents, const Selections& chosen) {
  if (values.kind() == Kind::sparse) {
    const SparsePtr matrix = sparse_zero(current_device(), values.dtype(), extents.rows, extents.cols);
    evaluate_selected(TreeOf(values), matrix, chosen, Combine::add);
    return matrix;
  }
  const AnyExpression array = filled(values.dtype(), extents, 0, values.kind());
  evaluate_selected(TreeOf(values), values_in(array), chosen, Combine::add);
  return array;
}

void pull_selection(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& whole = node.operands().front();
  const auto& chosen = std::get<Selections>(node.payload());
  if (whole.op() == Op::leaf && is_dense(whole.kind()))
    return evaluate_selected(TreeOf(gradient.dense_for(node)), values_in(pull.shadows.writable(whole)),
                             chosen, Combine::add);
  // Part of a product is that of parts of its factors, and the whole may be huge.
  const auto is_operator = [](const AnyExpression& own) { return own.op() == Op::linear_operator; };
  const auto is_matrix = [](const AnyExpression& own) {
    return own.kind() == Kind::matrix || own.kind() == Kind::sparse;
  };
  if (whole.op() == Op::product && node.kind() == Kind::matrix &&
      std::ranges::all_of(whole.operands(), is_matrix) && !has_node(whole, is_operator))
    return pull(
        select(whole.operands()[0], {chosen.rows, every}) * select(whole.operands()[1], {every, chosen.cols}),
        gradient);
  if (gradient.right) {
    const Index rank = gradient.left.cols();
    return pull(whole, {scattered(gradient.left, {whole.rows(), rank}, {chosen.rows, every}),
                        scattered(*gradient.right, {whole.cols(), rank}, {chosen.cols, every})});
  }
  pull(whole, scattered(gradient.left.kind() == node.kind() ? gradient.left : formed_for(node, gradient),
                        whole.extents(), chosen));
}

void pull_parts(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const TreeOf tree(node);
  const Placement placement = placement_of(tree, tree.root());
  const AnyExpression left = stored(gradient.left);
  auto corner = placement.corners.begin();
  for (const AnyExpression& part : node.operands()) {
    if (!is_array(part.kind())) continue;
    const Selection rows = run_of(corner->row, part.rows());
    const Selection cols = run_of(corner++->col, part.cols());
    if (!pull.depends(part)) continue;
    pull(part, gradient.right ? Gradient(select(left, {rows, every}), select(*gradient.right, {cols, every}))
                              : Gradient(select(left, {rows, cols})));
  }
}

Index diagonal_number(const AnyExpression& node) {
  const auto* number = std::get_if<Index>(&node.payload());
  return number != nullptr ? *number : 0;
}

void pull_diagonal(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient) {
  const AnyExpression& matrix = node.operands().front();
  const AnyExpression square(Op::diagonal_matrix, {gradient}, diagonal_number(node));
  if (square.extents() == matrix.extents()) return pull(matrix, stored(square));
  const Selections corner{run_of(0, lesser(square.rows(), matrix.rows())),
                          run_of(0, lesser(square.cols(), matrix.cols()))};
  pull(matrix, scattered(select(square, corner), matrix.extents(), corner));
}

void pull_diagonal_matrix(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& vector = node.operands().front();
  const Index k = diagonal_number(node);
  if (!gradient.right) return pull(vector, AnyExpression(Op::diagonal, {gradient.left}, k));
  const AnyExpression products =
      hadamard(select(gradient.left, {run_of(greater<Index>(-k, 0), vector.rows()), every}),
               select(*gradient.right, {run_of(greater<Index>(k, 0), vector.rows()), every}));
  pull(vector, products);
}

/// The formed matrix has the values of blocks that are stored by rows, in their order.
void pull_block_diagonal(Pullback& pull, const AnyExpression& blocks, const Gradient& gradient) {
  const auto values_on = [&](const AnyExpression& model) {
    return values_in(stored(Entries({Op::block_diagonal, {model}}).values_of(gradient.whole())));
  };
  if (blocks.kind() == Kind::blocks) {
    const BlockShapePtr shape = TreeOf(blocks).root().block_shape;
    return pull(blocks, AnyExpression(std::make_shared<BlocksState>(BlocksState{
                            shape, values_on(blocks_zero(DType::f32, shape, Layout::row_major))})));
  }
  const Entries entries(blocks);
  pull(blocks, entries.matrix_with({Kind::vector, values_on(entries.matrix_of(DType::f32, 0))}));
}

}  // namespace

void pull_structure(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& operand = node.operands().back();
  const AnyExpression& g = gradient.left;
  const auto reversed = [](const AnyExpression& vector) {
    return select(vector, {run_of(vector.rows() - 1, vector.rows(), -1), every});
  };
  switch (node.op()) {
    case Op::transpose:
      return pull(operand, gradient.transposed());
    case Op::select:
      return pull_selection(pull, node, gradient);
    case Op::join_diagonal:
    case Op::concat:
    case Op::block_matrix:
      return pull_parts(pull, node, gradient);
    case Op::row_sums:
      return pull(operand, {stored(g), ones(g.dtype(), operand.cols())});
    case Op::repeat_rows: {
      const AnyExpression all = ones(g.dtype(), node.rows());
      if (!gradient.right) return pull(operand, row_sums(transpose(g)));
      const AnyExpression& right = *gradient.right;
      return pull(operand,
                  right.kind() == Kind::vector ? total(g) * right : right * stored(transpose(g) * all));
    }
    case Op::diagonal:
      return pull_diagonal(pull, node, g);
    case Op::diagonal_matrix:
      return pull_diagonal_matrix(pull, node, gradient);
    case Op::block_diagonal:
      return pull_block_diagonal(pull, operand, gradient);
    case Op::diagonal_blocks:
      return pull(operand, stored({Op::block_diagonal, {g}}));
    case Op::band:
      return pull(operand, AnyExpression(Op::band, {formed_for(node, gradient)}, node.payload()));
    case Op::prune:
      return pull(operand, formed_for(node, gradient));
    case Op::reshape:
    case Op::flatten:
      return pull(operand, operand.kind() == Kind::vector
                               ? AnyExpression(Op::flatten, {gradient.dense_for(node)})
                               : AnyExpression(Op::reshape, {formed_for(node, gradient)}, operand.extents()));
    case Op::with_values:
      return pull(operand, Entries(node).values_of(gradient.whole()));
    case Op::assemble: {
      const auto list = entries_of_positions(current_device(), *std::get<AssemblyPtr>(node.payload()));
      return pull(operand, select(Entries(node).values_of(gradient.whole()),
                                  {{false, {0, list->values.size, 1}, list}, every}));
    }
    case Op::cumsum:
      return pull(operand, reversed({Op::cumsum, {reversed(g)}}));
    case Op::sort:
      return pull(operand, scattered(g, operand.extents(),
                                     {selection_of(Selector(order_of(values_in(copied(operand))))), every}));
    default:
      throw std::logic_error("this operation has no rule for its derivative");
  }
}

}  // namespace lacuna::detail::derivative
