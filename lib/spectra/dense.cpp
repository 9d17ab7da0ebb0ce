// The checks of eig, eigh, qr and svd.
#include "base/message.hpp"
#include "spectra/columns.hpp"
#include "spectra/graded.hpp"
#include "spectra/graded_eig.hpp"
#include "spectra/observed.hpp"

namespace lacuna::detail {
namespace {

DensePtr finite_copy(const char* name, const DensePtr& matrix, bool takes_adjoint = false) {
  current_device().require_not_capturing("wait for a decomposition");
  const AnyExpression given = as_matrix(matrix);
  DensePtr copy = takes_adjoint ? block_of(adjoint(given), matrix->cols, matrix->rows)
                                : block_of(given, matrix->rows, matrix->cols);
  if (!std::isfinite(reduced(ReduceOp::abs_max, as_matrix(copy))))
    fail<Error>(name, ": the matrix has a NaN or an infinity");
  return copy;
}

Spectrum without_values(const DenseState& matrix) {
  const auto empty = [](DType dtype, Index rows, Index cols) {
    return dense_allocated(current_device(), dtype, rows, cols, Layout::col_major);
  };
  return {empty(DType::f64, 0, 1), empty(matrix.dtype, matrix.cols, 0), empty(matrix.dtype, matrix.rows, 0)};
}

/// Each entry is judged on the scale of its row and column. A row may hold nothing but rounding, as in a
/// projection onto a null vector, so none counts as smaller than the median one.
bool equals_adjoint(const DensePtr& matrix, double epsilon) {
  const Index size = matrix->rows;
  const AnyExpression a = as_matrix(matrix);
  Eigen::VectorXd roots =
      downloaded({Op::row_reduction, {abs(a)}, RowReduction{RowReduction::Of::max}, DType::f64}, size, 1)
          .real()
          .cwiseSqrt();
  roots = roots.cwiseMax(roots(by_falling(roots)[size / 2]));
  const AnyExpression scales = in_each_row(roots, DType::f64, size);
  return reduced(ReduceOp::max, abs(a - adjoint(a)) - hadamard(512 * epsilon * scales, adjoint(scales))) <= 0;
}

Spectrum observed(const char* name, const DensePtr& matrix, Spectrum (*decompose)(const DensePtr&)) {
  return observed_spectrum(
      name, system_from(as_matrix(matrix), matrix->dtype, false, false), nullptr,
      [&](const SystemMatrix& /*same*/, const SystemMatrix* /*none*/) { return decompose(matrix); });
}

}  // namespace

void convert_into(const DensePtr& destination, const DensePtr& source) {
  assign_to(destination, as_matrix(source));
}

Spectrum dense_eigh(const DensePtr& matrix) {
  if (active_observer() != nullptr) return observed("eigh", matrix, dense_eigh);
  if (matrix->rows != matrix->cols)
    fail<ShapeError>("eigh: the matrix is ", matrix->rows, " x ", matrix->cols, ", but must be square");
  if (matrix->rows == 0) return without_values(*matrix);
  const DensePtr copy = finite_copy("eigh", matrix);
  if (!equals_adjoint(copy, epsilon_of(matrix->dtype)))
    fail<Error>("eigh: the matrix isn't Hermitian; use eig(), or pass (D + adjoint(D)) / 2");
  const Spectrum found =
      graded_eigh(block_of(0.5 * as_matrix(copy) + 0.5 * adjoint(as_matrix(copy)), copy->rows, copy->cols));
  fix_phases({{}, found.vectors});
  return found;
}

Spectrum dense_eig(const DensePtr& matrix) {
  if (active_observer() != nullptr) return observed("eig", matrix, dense_eig);
  if (matrix->rows != matrix->cols)
    fail<ShapeError>("eig: the matrix is ", matrix->rows, " x ", matrix->cols, ", but must be square");
  if (matrix->rows == 0) return without_values(*matrix);
  const DensePtr copy = finite_copy("eig", matrix);
  HostEigenpairs pairs;
  if (equals_adjoint(copy, 0)) {
    const Spectrum hermitian = graded_eigh(copy);
    pairs = {downloaded(hermitian.values), downloaded(hermitian.vectors)};
  } else {
    pairs = graded_eig(downloaded(copy));
  }
  const Positions order = by_falling(pairs.values.cwiseAbs());
  const Spectrum found{uploaded(pairs.values(order), DType::c128),
                       uploaded(pairs.vectors(Eigen::indexing::all, order), DType::c128)};
  fix_phases(found);
  return found;
}

Spectrum dense_svd(const DensePtr& matrix) {
  if (active_observer() != nullptr) return observed("svd", matrix, dense_svd);
  if (matrix->rows * matrix->cols == 0) return without_values(*matrix);
  const bool is_wide = matrix->rows < matrix->cols;
  Spectrum found = graded_svd(finite_copy("svd", matrix, is_wide));
  if (is_wide) std::swap(found.left, found.vectors);
  fix_phases(found);
  return found;
}

std::pair<DensePtr, DensePtr> dense_qr(const DensePtr& matrix) {
  if (active_observer() != nullptr) {
    const Spectrum both = observed("qr", matrix, [](const DensePtr& same) {
      const auto [q, r] = dense_qr(same);
      return Spectrum{q, r};
    });
    return {both.values, both.vectors};
  }
  if (matrix->rows * matrix->cols == 0)
    return {without_values(*matrix).left,
            dense_allocated(current_device(), matrix->dtype, 0, matrix->cols, Layout::col_major)};
  return householder_qr(finite_copy("qr", matrix));
}

}  // namespace lacuna::detail
