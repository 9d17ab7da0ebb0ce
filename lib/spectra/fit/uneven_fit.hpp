#pragma once

#include "spectra/given_matrix.hpp"

// Least squares with rows or columns of very different sizes. All of these wait.
namespace lacuna::detail {

inline AnyVector rows_of(const DensePtr& vector, Index first, Index count) {
  return AnyVector(std::make_shared<DenseState>(part_of(*vector, {first, count, 1}, {0, 1, 1})));
}

/// The matrix of a least-squares problem, with damp times the identity below it.
struct FitMatrix {
  GivenMatrix a;
  GivenMatrix adjoint;
  double damp;

  Index damped_rows() const { return a.rows + (damp > 0 ? a.cols : 0); }
};

struct ColumnScales {
  AnyVector values;  // The reciprocals of the columns' norms. An operator's are estimates.
  double spread;     // The largest over the least.
  double epsilon;    // Of a product. An operator's may be larger than its type says.
};

ColumnScales column_scales(const FitMatrix& matrix);

/// What norms over all rows don't show of a fit.
struct LineFit {
  bool is_even = true;
  // These two are false if damping outweighs the small rows.
  bool has_small_rows = false;
  bool has_few_large_rows = false;  // That leaves x to the small ones, whose gradient is lost in rounding.
  // Backward errors, with each row or column on its own scale. They are 0 if the matrix is even.
  double row_error = 0;
  double gradient_error = 0;
};

LineFit fit_of_lines(const FitMatrix& matrix, const ColumnScales& scales, const AnyVector& x,
                     const AnyVector& b);

}  // namespace lacuna::detail
