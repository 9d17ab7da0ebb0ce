#include "spectra/columns.hpp"

#include <numeric>

namespace lacuna::detail {
namespace {

AnyExpression of_each_column(RowReduction::Of reduction, const AnyExpression& block) {
  return {Op::row_reduction, {transpose(block)}, RowReduction{reduction}, DType::f64};
}

AnyExpression sums_of_columns(const AnyExpression& block) { return row_sums(transpose(block)); }

}  // namespace

Positions by_falling(const Eigen::VectorXd& keys) {
  Positions order(static_cast<std::size_t>(keys.size()));
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(), [&](Index k) { return keys(k); });
  return order;
}

DensePtr block_of(const AnyExpression& value, Index rows, Index cols) {
  DensePtr block = dense_allocated(current_device(), widened(value.dtype()), rows, cols, Layout::col_major);
  assign_to(block, value);
  return block;
}

DensePtr columns_at(const DensePtr& block, const Positions& positions) {
  const Index count = std::ssize(positions);
  DensePtr result = dense_allocated(current_device(), block->dtype, block->rows, count, block->layout);
  for (Index first = 0, end = 1; first < count; first = end++) {
    while (end < count && positions[end] == positions[end - 1] + 1) ++end;
    assign_to(columns_of(result, first, end - first),
              as_matrix(columns_of(block, positions[first], end - first)));
  }
  return result;
}

AnyExpression in_each_row(const Eigen::VectorXcd& values, DType dtype, Index rows) {
  return {Op::repeat_rows, {AnyVector(uploaded(values, dtype))}, rows};
}

AnyExpression in_each_column(const AnyExpression& vector, Index cols) {
  return transpose(AnyExpression(Op::repeat_rows, {vector}, cols));
}

Eigen::VectorXd column_norms(const AnyExpression& block, Index cols) {
  return downloaded(of_each_column(RowReduction::Of::norm, block), cols, 1).real();
}

Eigen::VectorXcd column_dots(const AnyExpression& left, const AnyExpression& right, Index cols) {
  return downloaded(sums_of_columns(hadamard(conj(left), right)), cols, 1);
}

void fix_phases(const Spectrum& found) {
  const Index rows = found.vectors->rows;
  const Index cols = found.vectors->cols;
  if (rows * cols == 0) return;
  const AnyExpression vectors = as_matrix(found.vectors);
  const auto spread = [](const AnyExpression& of_columns, Index count, Index height) {
    return AnyExpression(Op::repeat_rows, {vector_of(of_columns, count)}, height);
  };
  // A symmetric mode has several largest elements, and rounding mustn't choose among them.
  const AnyExpression nearly_largest =
      spread(0.999 * of_each_column(RowReduction::Of::max, abs(vectors)), cols, rows);
  const AnyExpression countdown = in_each_column(
      vector_of({Op::generated_vector,
                 {},
                 Generator{Generator::Of::linspace, {rows, 1}, 0, static_cast<double>(rows), 1},
                 DType::f64},
                rows),
      cols);
  const AnyExpression ranks = where(abs(vectors) < nearly_largest, 0.0, countdown);
  const AnyExpression first = spread(of_each_column(RowReduction::Of::max, ranks), cols, rows);
  const AnyVector pivots = vector_of(sums_of_columns(where(countdown - first, 0.0, vectors)), cols);
  for (const DensePtr& side : {found.vectors, found.left}) {
    if (side) assign_to(side, hadamard(as_matrix(side), spread(conj(sign(pivots)), cols, side->rows)));
  }
}

void project_until_settled(const std::function<double()>& project) {
  for (double before = HUGE_VAL;;) {
    const double taken = project();
    if (!(taken > 0 && taken < 1e-3 * before)) return;
    before = taken;
  }
}

}  // namespace lacuna::detail
