#pragma once

#include "spectra/given_matrix.hpp"

// Least squares with rows or columns of very different norms. All of these wait.
namespace lacuna::detail {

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
  double epsilon;    // A product's rounding. An operator's may be larger than its type says.
};

ColumnScales column_scales(const FitMatrix& matrix);

/// How well a fit holds in each row and column, which norms over all of them don't show.
struct ComponentwiseFit {
  bool is_even = true;
  // These two are false if damping outweighs the small rows.
  bool has_small_rows = false;
  bool has_few_large_rows = false;  // Fewer than the unknowns, so small rows decide a part of x.
  // Backward errors, with each row or column on its own scale. They are 0 if the matrix is even.
  double row_error = 0;
  double gradient_error = 0;
};

ComponentwiseFit componentwise_fit(const FitMatrix& matrix, const ColumnScales& scales, const AnyVector& x,
                                   const AnyVector& b);

}  // namespace lacuna::detail
