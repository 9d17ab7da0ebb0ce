#include "spectra/uneven_fit.hpp"

namespace lacuna::detail {
namespace {

// Within this share of the largest, a row or column still counts in a norm.
constexpr double least_share = 1e-4;

double count_above(const AnyVector& sizes, double bound) {
  return reduced(ReduceOp::sum, {Op::less, {bound, sizes}});
}

double mean_share(const AnyExpression& error, const AnyExpression& size, Index count) {
  return norm_of(abs_of(error) / (size + std::numeric_limits<double>::min())) /
         std::sqrt(static_cast<double>(count));
}

}  // namespace

bool fits_small_lines(const GivenMatrix& a, const GivenMatrix& adjoint, double damp, const AnyVector& x,
                      const AnyVector& b, double rtol) {
  if (!a.entries) return true;
  const AnyVector row_sizes = vector_of(row_sums_of(abs_of(a.entries)), a.rows);
  const AnyVector col_sizes = vector_of(row_sums_of(abs_of(adjoint.entries)) + damp, a.cols);
  const double bound = least_share * reduced(ReduceOp::max, row_sizes);
  const double rows = count_above(row_sizes, 0);
  const double large_rows = count_above(row_sizes, bound);
  if (large_rows == rows &&
      count_above(col_sizes, least_share * reduced(ReduceOp::max, col_sizes)) == count_above(col_sizes, 0))
    return true;

  // As in a Verdict, the usual size of x stands in where the solution dies away.
  const double tolerance = 100 * greater(rtol, a.epsilon);
  const AnyVector x_sizes =
      vector_of(abs_of(x) + norm_of(x) / std::sqrt(static_cast<double>(a.cols)), a.cols);
  const AnyVector terms = vector_of(abs_of(a.entries) * x_sizes + abs_of(b), a.rows);
  const AnyVector r = vector_of(b - a.product() * x, a.rows);
  if (mean_share(r, terms, a.rows) <= tolerance) return true;
  // Too few large rows leave x to the small ones, whose gradient is lost in the others' rounding.
  if (damp < bound && large_rows < lesser(rows, static_cast<double>(a.cols))) return false;
  return mean_share(adjoint.product() * r - damp * (damp * x),
                    abs_of(adjoint.entries) * terms + damp * (damp * x_sizes), a.cols) <= tolerance;
}

}  // namespace lacuna::detail
