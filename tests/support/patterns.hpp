#pragma once

#include <Eigen/SparseCore>

#include "support/support.hpp"

// Matrices too large for a dense reference, with the structures that the formats treat differently.
namespace test {

using SparseReference = Eigen::SparseMatrix<Number, Eigen::RowMajor>;

struct Entries {
  la::Index rows = 0;
  la::Index cols = 0;
  std::vector<la::Index> row_indices;
  std::vector<la::Index> col_indices;

  void add(la::Index row, la::Index col) {
    row_indices.push_back(row);
    col_indices.push_back(col);
  }
  void add_run(la::Index row, la::Index first_col, la::Index count) {
    for (la::Index k = 0; k < count; ++k) add(row, first_col + k);
  }
};

/// The 5-point stencil on a grid, with a dense block for each coupling.
Entries stencil(la::Index side, la::Index block_size = 1);

/// From 4 to 19 columns in each row, within `reach` of the diagonal.
Entries banded(la::Index rows, la::Index reach);

/// Row lengths from 0 to thousands.
Entries power_law(la::Index rows);

/// Over 4 million entries, nearly all in a few thousand of the columns, and some long rows.
Entries hot_columns();

/// A matrix with random values, and the same in Eigen.
template <class T>
struct Pair {
  explicit Pair(const Entries& entries);

  la::SparseMatrix<T> matrix;
  SparseReference reference;
};

/// The vector that the tables of expected figures were made with.
Reference ramp(la::Index size);

Reference times(const SparseReference& matrix, const Reference& x);
Reference adjoint_times(const SparseReference& matrix, const Reference& x);

SparseReference product_of(Number weight, const SparseReference& a, const SparseReference& b);
SparseReference sum_of(const SparseReference& a, Number weight, const SparseReference& b);

template <class T>
SparseReference reference_of(const la::SparseMatrix<T>& matrix);

/// Whether each row's columns ascend strictly.
template <class T>
bool is_sorted(const la::SparseMatrix<T>& matrix) {
  const la::Triplets<T> at = matrix.to_coo();
  for (std::size_t k = 1; k < at.rows.size(); ++k) {
    if (at.rows[k] == at.rows[k - 1] && at.cols[k] <= at.cols[k - 1]) return false;
  }
  return true;
}

boost::test_tools::assertion_result same_sparse(const SparseReference& actual,
                                                const SparseReference& expected, double tolerance);

/// The same entries, in order, with close values.
template <class T>
boost::test_tools::assertion_result same_sparse(const la::SparseMatrix<T>& actual,
                                                const SparseReference& expected) {
  if (!is_sorted(actual)) return false;
  return same_sparse(reference_of(actual), expected, 100 * epsilon<T>);
}

}  // namespace test
