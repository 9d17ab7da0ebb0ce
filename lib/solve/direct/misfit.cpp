#include "solve/direct/misfit.hpp"

#include "solve/system/strategy.hpp"

namespace lacuna::detail {
namespace {

/// The root mean square of the residual over `sizes`, where those aren't 0.
double misfit_of_rows(const AnyVector& residual, const AnyVector& sizes) {
  return norm_of(where(sizes <= 0.0, 0.0, abs(residual) / sizes)) /
         std::sqrt(static_cast<double>(sizes.state()->rows));
}

AnyVector residual_of(const SparsePtr& matrix, const AnyVector& x, const AnyVector& b) {
  return unset_vector(widened(x.dtype()), matrix->rows) = b - matrix * x;
}

}  // namespace

bool fits_within(const SparsePtr& matrix, const AnyVector& x, const AnyVector& b, double tolerance) {
  const AnyVector residual = residual_of(matrix, x, b);
  return norm_of(residual) <= tolerance * norm_of(b) &&
         misfit_of_rows(residual, unset_doubles(matrix->rows) = abs(b)) <= tolerance;
}

bool cancels_within(const SparsePtr& matrix, const AnyVector& x, const AnyVector& b, double tolerance) {
  const AnyVector terms = unset_doubles(matrix->rows) = where(abs(b) <= 0.0, abs(matrix) * abs(x), 0.0);
  return misfit_of_rows(residual_of(matrix, x, b), terms) <= tolerance;
}

bool fits_better(const SparsePtr& matrix, const AnyVector& other, const AnyVector& x, const AnyVector& b) {
  constexpr double margin = 10;
  const AnyVector own = residual_of(matrix, x, b);
  const AnyVector others = residual_of(matrix, other, b);
  const AnyVector sizes = unset_doubles(matrix->rows) =
      abs(b) + minimum(abs(matrix) * abs(x), abs(matrix) * abs(other));
  // As a whole, residuals under the tolerance count as equal, since a penalty's row may make up all of it.
  const double enough = default_tolerance(x.dtype()) * norm_of(b);
  const double whole_gain = greater(norm_of(own), enough) / greater(norm_of(others), enough);
  const double row_gain =
      misfit_of_rows(own, sizes) / greater(misfit_of_rows(others, sizes), epsilon_of(x.dtype()));
  return whole_gain * margin > 1 && whole_gain * row_gain > margin;
}

}  // namespace lacuna::detail
