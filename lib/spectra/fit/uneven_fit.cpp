#include "spectra/fit/uneven_fit.hpp"

#include "base/message.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

// A row or column below this fraction of the largest hardly counts in a norm.
constexpr double least_visible_share = 1e-3;

double count_above(const AnyVector& magnitudes, double bound) {
  return reduced(ReduceOp::sum, bound < magnitudes);
}

double mean_share(const AnyExpression& error, const AnyExpression& size, Index count) {
  return norm_of(abs(error) / (size + std::numeric_limits<double>::min())) /
         std::sqrt(static_cast<double>(count));
}

AnyVector product_with_probe(const GivenMatrix& a, const AnyExpression& probe) {
  return vector_of(a.product() * (unset_vector(a.dtype, a.cols) = probe), a.rows);
}

/// About abs(A) * magnitudes. For an operator, it is estimated from products with random signs.
AnyVector term_magnitudes(const GivenMatrix& a, const AnyVector& magnitudes) {
  // The estimates of a million equal rows then lie within a factor of 10.
  constexpr int probes = 12;
  if (a.entries) return vector_of(abs(a.entries) * magnitudes, a.rows);
  AnyVector sum(DType::f64, a.rows);
  for (int k = 0; k < probes; ++k) {
    const AnyVector signs = elements_of(probe_vector(a.cols + k, k % 2), k, a.cols);
    sum += abs(product_with_probe(a, hadamard(magnitudes, signs))) / probes;
  }
  return sum;
}

AnyVector unit_magnitudes(Index count) {
  return AnyVector(dense_filled(DType::f64, count, 1, Layout::row_major, 1));
}

/// What is left of A*(p + q) - A*p - A*q in each row.
AnyVector rounding_of_products(const GivenMatrix& a) {
  const AnyVector p = probe_vector(a.cols, 0);
  const AnyVector q = probe_vector(a.cols, 1);
  return vector_of(abs(product_with_probe(a, p + q) - product_with_probe(a, p) - product_with_probe(a, q)),
                   a.rows);
}

}  // namespace

ColumnScales column_scales(const FitMatrix& matrix) {
  const GivenMatrix& adjoint = matrix.adjoint;
  const Index cols = adjoint.rows;
  AnyVector norms = unset_doubles(cols);
  double epsilon = adjoint.epsilon;
  if (adjoint.entries) {
    norms = {Op::row_reduction, {adjoint.entries}, RowReduction{RowReduction::Of::norm}, DType::f64};
  } else {
    norms = term_magnitudes(adjoint, unit_magnitudes(adjoint.cols));
    const double size = norm_of(norms);
    if (!std::isfinite(size)) fail<Error>("lsmr: a product with the matrix gave a NaN or an infinity");
    const AnyVector rounding = rounding_of_products(adjoint);
    if (size > 0) epsilon = greater(epsilon, lesser(norm_of(rounding) / size / 4, 1e-6));
    // A column that is only rounding mustn't be scaled up.
    norms = where(norms < 1e3 * rounding, 0.0, norms);
  }
  const double largest = cols > 0 ? reduced(ReduceOp::max, norms) + matrix.damp : 0;
  if (!(largest > 1e-300)) return {unit_magnitudes(cols), 1, epsilon};
  norms = 1.0 / where(norms < 1e-300, largest, norms + matrix.damp);
  return {norms, largest * reduced(ReduceOp::max, norms), epsilon};
}

ComponentwiseFit componentwise_fit(const FitMatrix& matrix, const ColumnScales& scales, const AnyVector& x,
                                   const AnyVector& b) {
  const auto& [a, adjoint, damp] = matrix;
  const AnyVector row_norms = term_magnitudes(a, unit_magnitudes(a.cols));
  const double bound = least_visible_share * reduced(ReduceOp::max, row_norms);
  const double rows = count_above(row_norms, 0);
  const double large_rows = count_above(row_norms, bound);
  if (large_rows == rows && scales.spread * least_visible_share < 1) return {};

  // As in a BackwardError, x's root mean square stands in where the solution dies away. It is the lesser of
  // those in the given units and in the scaled ones.
  const double root = std::sqrt(static_cast<double>(a.cols));
  const AnyExpression usual = minimum(norm_of(x / scales.values) / root * scales.values, norm_of(x) / root);
  const AnyVector x_magnitudes = vector_of(abs(x) + usual, a.cols);
  const AnyVector terms = vector_of(term_magnitudes(a, x_magnitudes) + abs(b), a.rows);
  const AnyVector r = vector_of(b - a.product() * x, a.rows);
  // A mean over many rows would hide the one that links two regions.
  const double worst_row = reduced(ReduceOp::max, abs(r) / (terms + std::numeric_limits<double>::min()));
  return {false, damp < bound && large_rows < rows,
          damp < bound && large_rows < lesser(rows, static_cast<double>(a.cols)),
          greater(mean_share(r, terms, a.rows), worst_row / 30),
          mean_share(adjoint.product() * r - damp * (damp * x),
                     term_magnitudes(adjoint, terms) + damp * (damp * x_magnitudes), a.cols)};
}

}  // namespace lacuna::detail
