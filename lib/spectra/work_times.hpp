#pragma once

#include "spectra/given_matrix.hpp"

// Rough times in seconds, on one core or an H100. They only choose between methods that are all right.
namespace lacuna::detail {

/// The time of a statement that reads and writes this many numbers.
inline double pass_seconds(double elements) {
  return current_device().is_cuda() ? 1e-5 + 5e-12 * elements : 2e-6 + 1e-9 * elements;
}

/// The time of a product with a vector. An operator is taken to be a matrix with 20 entries in a row.
inline double product_seconds(const GivenMatrix& matrix) {
  const Index rows_and_columns = matrix.rows + matrix.cols;
  const Index entries = matrix.entries ? matrix.entries->values->rows : 10 * rows_and_columns;
  return pass_seconds((is_complex(matrix.dtype) ? 2 : 1) *
                      static_cast<double>(entries + 2 * rows_and_columns));
}

/// The time of a product of two dense square matrices.
inline double square_seconds(DType dtype, Index size) {
  const auto rows = static_cast<double>(size);
  return (is_complex(dtype) ? 8 : 2) * rows * rows * rows / (current_device().is_cuda() ? 3e13 : 1e10);
}

}  // namespace lacuna::detail
