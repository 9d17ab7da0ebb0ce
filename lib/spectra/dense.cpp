// eigh, qr and svd: their checks, and where they run.
#include "base/message.hpp"
#include "spectra/dense_routines.hpp"
#include "spectra/small.hpp"

namespace lacuna::detail {
namespace {

/// A copy to be overwritten, and the power of two that it was divided by, so that no square overflows.
std::pair<DensePtr, double> working_copy(const char* name, const DensePtr& matrix,
                                         bool takes_adjoint = false) {
  current_device().require_not_capturing("wait for a decomposition");
  const AnyExpression given(Op::cast, {as_matrix(matrix)}, {}, widened(matrix->dtype));
  const double largest = reduced(ReduceOp::abs_max, given);
  if (!std::isfinite(largest)) fail<Error>(name, ": the matrix has a NaN or an infinity");
  const double unit = largest > 0 ? std::exp2(std::ilogb(largest)) : 1;
  const DensePtr copy = dense_shape(given.dtype(), 0, 0, Layout::col_major);
  assign_to(copy, (takes_adjoint ? adjoint_of(given) : given) / unit);
  return {copy, unit};
}

Spectrum without_values(const DenseState& matrix) {
  const auto empty = [](DType dtype, Index rows, Index cols) {
    return dense_allocated(current_device(), dtype, rows, cols, Layout::col_major);
  };
  return {empty(DType::f64, 0, 1), empty(matrix.dtype, matrix.cols, 0), empty(matrix.dtype, matrix.rows, 0)};
}

Spectrum uploaded_spectrum(const SmallSpectrum& found, DType dtype) {
  return {uploaded(found.values, DType::f64), uploaded(found.vectors, dtype), uploaded(found.left, dtype)};
}

}  // namespace

void convert_into(const DensePtr& destination, const DensePtr& source) {
  assign_to(destination, as_matrix(source));
}

Spectrum dense_eigh(const DensePtr& matrix) {
  if (matrix->rows != matrix->cols)
    fail<ShapeError>("eigh: the matrix is ", matrix->rows, " x ", matrix->cols, ", but must be square");
  if (matrix->rows == 0) return without_values(*matrix);
  const auto [copy, unit] = working_copy("eigh", matrix);
  if (reduced(ReduceOp::abs_max, as_matrix(copy) - adjoint_of(as_matrix(copy))) >
      512 * epsilon_of(matrix->dtype))
    fail<Error>("eigh: the matrix isn't Hermitian; use eigs(), or pass (D + adjoint(D)) / 2");
  const Spectrum found = current_device().is_cuda()
                             ? cusolver_eigh(copy)
                             : uploaded_spectrum(small_eigh(downloaded(copy)), copy->dtype);
  assign_to(found.values, unit * as_matrix(found.values));
  return found;
}

Spectrum dense_svd(const DensePtr& matrix) {
  if (matrix->rows * matrix->cols == 0) return without_values(*matrix);
  const bool is_wide = matrix->rows < matrix->cols;
  const auto [copy, unit] = working_copy("svd", matrix, is_wide);
  Spectrum found = current_device().is_cuda() ? cusolver_svd(copy)
                                              : uploaded_spectrum(small_svd(downloaded(copy)), copy->dtype);
  assign_to(found.values, unit * as_matrix(found.values));
  if (is_wide) std::swap(found.left, found.vectors);
  return found;
}

std::pair<DensePtr, DensePtr> dense_qr(const DensePtr& matrix) {
  if (matrix->rows * matrix->cols == 0)
    return {without_values(*matrix).left,
            dense_allocated(current_device(), matrix->dtype, 0, matrix->cols, Layout::col_major)};
  const auto [copy, unit] = working_copy("qr", matrix);
  std::pair<DensePtr, DensePtr> factors;
  if (current_device().is_cuda()) {
    factors = cusolver_qr(copy);
  } else {
    const auto [q, r] = small_qr(downloaded(copy));
    factors = {uploaded(q, copy->dtype), uploaded(r, copy->dtype)};
  }
  assign_to(factors.second, unit * as_matrix(factors.second));
  return factors;
}

}  // namespace lacuna::detail
