#pragma once

#include "lacuna/storage/sparse_state.hpp"
#include "storage/dense.hpp"
#include "storage/matrix_history.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail {

struct SparseState {
  Index rows = 0;
  Index cols = 0;
  PatternPtr pattern;  // Null in a default-constructed matrix, and in a temporary until it is computed.
  DensePtr values;
  std::shared_ptr<MatrixHistory> history;  // Null in a temporary, which is used once.
  bool is_view = false;
  Index members = 1;  // SparseBlocks have any number of sets of values, which follow each other.

  DType dtype() const { return values->dtype; }

  /// Gives a temporary its pattern. Its values are allocated by the step that writes them.
  void adopt(PatternPtr entries) {
    pattern = std::move(entries);
    values->rows = members * pattern->csr.nnz;
  }
};

/// Without pattern, memory or history.
SparsePtr sparse_shape(DType dtype, Index rows, Index cols);

/// A matrix for the user to keep.
SparsePtr make_sparse(PatternPtr pattern, DensePtr values);

/// Has the entries (i, i) for i below `entries`, whose values aren't set.
SparsePtr sparse_diagonal(Device& device, DType dtype, Index rows, Index cols, Index entries);

/// Makes a temporary's storage the destination's, which keeps its choice of format.
void take_over(SparseState& destination, const SparseState& temporary);

void add_buffers(QueueSet& queues, const SparseState& state);
QueueSet queues_of(Device& device, const SparseState& state);

}  // namespace lacuna::detail
