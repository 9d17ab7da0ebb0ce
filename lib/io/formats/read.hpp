#pragma once

#include "io/formats/contents.hpp"

// Files as containers on the current context.
namespace lacuna::detail {

SparsePtr sparse_of(Contents contents, const Request& request);
/// In a type of 16 bits. It refuses a value beyond that type's range.
SparsePtr rounded_matrix(const Source& source, const SparsePtr& wide, DType dtype);
SparsePtr read_sparse_matrix(const Source& source, const Request& request);
DensePtr read_dense_array(const Source& source, const Request& request, Layout layout);

/// The right-hand sides for a matrix of this many rows, as columns. Those that a file holds beside its matrix
/// come first. Without any, the result is the file's only array if it `is_separate`, and otherwise null.
DensePtr read_right_sides(const Source& source, const ReadOptions& options, Index rows, bool is_separate);

template <class Read>
auto reporting_memory(const Source& source, Read read) {
  try {
    return read();
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>(source.stream != nullptr ? "the stream" : source.path,
                      ": the host has no room for its entries");
  }
}

}  // namespace lacuna::detail
