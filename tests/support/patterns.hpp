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

Reference times(const SparseReference& matrix, const Reference& x);
Reference adjoint_times(const SparseReference& matrix, const Reference& x);

template <class T>
SparseReference reference_of(const la::SparseMatrix<T>& matrix);

}  // namespace test
