#pragma once

#include "io/contents.hpp"

// Files as containers on the current context.
namespace lacuna::detail {

SparsePtr sparse_of(Contents contents, const Request& request);
SparsePtr read_sparse_matrix(const Source& source, const Request& request);
DensePtr read_dense_array(const Source& source, const Request& request, Layout layout);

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
