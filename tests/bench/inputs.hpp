#pragma once

#include "harness.hpp"

namespace bench {

/// A generated matrix with random values: 2d5, 3d7, 3d27, fem3, mesh, rmat, uniform, random, block16 or
/// scattered. A suffix, as in 3d27-64, gives another size.
template <class T>
la::SparseMatrix<T> make_matrix(const std::string& name);

/// The side of the dense blocks that an input is made of, or 1.
int block_size_of(const std::string& name);

/// Uniform in (-1, 1), and different on each call.
template <class T>
void randomize(T* values, Index count);

template <class T>
la::Vector<T> random_vector(Index size) {
  la::Vector<T> x(size);
  randomize(x.data(), size);
  return x;
}

template <class T>
la::Matrix<T> random_matrix(Index rows, Index cols, la::Layout layout) {
  la::Matrix<T> matrix(rows, cols, layout);
  randomize(matrix.data(), rows * cols);
  return matrix;
}

/// Random values, with a large one in each row, away from the diagonal so that rows must be exchanged.
template <class T>
void randomize(la::Blocks<T>& blocks);

struct DeviceTriplets {
  Array<int> rows;
  Array<int> cols;
  la::Vector<double> values;
};

/// The matrix's entries in a random order.
DeviceTriplets shuffled_triplets(const la::SparseMatrix<double>& matrix);

/// A matrix with the same entries, that shares nothing with `matrix` and has never been used.
template <class T>
la::SparseMatrix<T> fresh_copy(const la::SparseMatrix<T>& matrix) {
  const CsrView csr = CsrArrays(matrix).csr;
  const auto count = static_cast<std::size_t>(csr.nnz);
  return la::SparseMatrix<T>::from_csr(
      csr.rows, csr.cols, std::span(static_cast<const int*>(csr.offsets.data), csr.rows + 1),
      std::span(csr.columns, count), std::span(static_cast<const T*>(CsrArrays(matrix).values), count));
}

}  // namespace bench
