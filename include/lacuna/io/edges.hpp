#pragma once

#include "lacuna/io/matrix_market.hpp"

namespace lacuna {

struct EdgeOptions {
  bool symmetric = false;            // Whether each edge goes both ways. The file may list it once or twice.
  bool weighted = true;              // Whether a further column, if there is one, holds the values.
  IndexBase base = IndexBase::zero;  // The number of the first node.
  Index nodes = 0;                   // The matrix has at least this many rows.
  ReadLimits limits = {};
  std::optional<bool> heading = {};  // Whether the first line is a heading or gives sizes, and isn't an edge.
};

namespace detail {

SparsePtr read_edges_file(const Source& source, DType dtype, const EdgeOptions& options);

}  // namespace detail

/// A graph's adjacency matrix, from a text file with two node numbers and perhaps a weight on each line.
template <ScalarType T>
SparseMatrix<T> read_edges(const detail::Source& source, const EdgeOptions& options = {}) {
  return SparseMatrix<T>(detail::read_edges_file(source, detail::dtype_of<T>, options));
}

}  // namespace lacuna
