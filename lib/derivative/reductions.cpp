// The derivatives of reductions. Elements that tie for an extreme share its gradient.
#include "derivative/pullback.hpp"

namespace lacuna::detail::derivative {
namespace {

AnyExpression equal(const AnyExpression& a, const AnyExpression& b) { return {Op::equal, {a, b}}; }

void pull_sum(Pullback& pull, const AnyExpression& array, const AnyExpression& gradient) {
  const DType dtype = array.dtype();
  const AnyExpression g = fitted(gradient, dtype);
  if (array.kind() == Kind::sparse_blocks) return pull(array, g * Entries(array).matrix_of(dtype, 1));
  if (array.kind() == Kind::vector) return pull(array, g * ones(dtype, array.rows()));
  if (array.kind() != Kind::blocks)
    return pull(array, {stored(g * ones(dtype, array.rows())), ones(dtype, array.cols())});
  pull(array, g + AnyExpression(blocks_zero(dtype, TreeOf(array).root().block_shape, Layout::row_major)));
}

}  // namespace

void pull_reduction(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient) {
  const auto which = std::get<ReduceOp>(node.payload());
  const AnyExpression& array = node.operands().front();
  if (which == ReduceOp::sum) return pull_sum(pull, array, gradient);
  if (which == ReduceOp::dot) {
    const AnyExpression& a = array.operands()[0];
    const AnyExpression& b = array.operands()[1];
    if (pull.depends(a)) pull(a, conj(gradient) * pull.value_of(b));
    if (pull.depends(b)) pull(b, gradient * pull.value_of(a));
    return;
  }
  const AnyExpression whole = stored(array);
  const std::optional<Entries> entries =
      has_pattern(array.kind()) ? std::optional(Entries(whole)) : std::nullopt;
  const AnyExpression a = entries ? entries->values_of(whole) : whole;
  const auto shared_by = [&](const AnyExpression& hits) {
    return stored(gradient / maximum(total(hits), 1)) * hits;
  };
  AnyExpression own = gradient * sign(a);
  if (which == ReduceOp::norm) {
    const AnyExpression size = stored(norm(a));
    own = gradient * (a / where(size, size, 1));
  } else if (which == ReduceOp::abs_max) {
    const AnyExpression sizes = stored(abs(a));
    own = hadamard(shared_by(equal(sizes, stored(reduction(ReduceOp::abs_max, sizes)))), sign(a));
  } else if (which != ReduceOp::abs_sum) {
    own = shared_by(equal(a, stored(reduction(which, whole))));
  }
  pull(array, entries ? entries->matrix_with(own) : own);
}

void pull_row_reduction(Pullback& pull, const AnyExpression& node, const AnyExpression& gradient) {
  const AnyExpression& array = node.operands().front();
  const AnyExpression whole = stored(array);
  const AnyExpression result = stored({Op::row_reduction, {whole}, node.payload(), node.dtype()});
  const auto rows_times = [](const AnyExpression& factors, const AnyExpression& matrix) {
    return diagonal_matrix(stored(factors)) * matrix;
  };
  if (std::get<RowReduction>(node.payload()).of == RowReduction::Of::norm)
    return pull(array, rows_times(gradient / where(result, result, 1), whole));
  AnyExpression hits = 0.0;
  if (array.kind() == Kind::sparse) {
    const Entries entries(whole);
    hits = entries.matrix_with(
        equal(entries.values_of(whole),
              entries.values_of(rows_times(result, entries.matrix_of(whole.dtype(), 1)))));
  } else {
    hits = stored(equal(whole, transpose({Op::repeat_rows, {result}, array.cols()})));
  }
  pull(array, rows_times(gradient / maximum(row_sums(hits), 1), hits));
}

}  // namespace lacuna::detail::derivative
