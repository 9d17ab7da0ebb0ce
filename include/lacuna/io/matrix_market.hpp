#pragma once

#include <iosfwd>
#include <string>

#include "lacuna/data/sparse_matrix.hpp"

namespace lacuna {

namespace detail {
SparsePtr read_coordinate_file(const std::string& path, DType dtype);
SparsePtr read_coordinate_stream(std::istream& in, const std::string& name, DType dtype);
}  // namespace detail

/// Reads a Matrix Market file in coordinate form. Takes a string or a std::filesystem::path.
template <ScalarType T>
SparseMatrix<T> read_sparse(const std::string& path) {
  return SparseMatrix<T>(detail::read_coordinate_file(path, detail::dtype_of<T>));
}

template <ScalarType T>
SparseMatrix<T> read_sparse(std::istream& in) {
  return SparseMatrix<T>(detail::read_coordinate_stream(in, "the stream", detail::dtype_of<T>));
}

}  // namespace lacuna
