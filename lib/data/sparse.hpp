#pragma once

#include "data/dense.hpp"
#include "data/layouts.hpp"
#include "data/pattern.hpp"
#include "lacuna/data/sparse_state.hpp"

namespace lacuna::detail {

struct SparseState {
  Index rows = 0;
  Index cols = 0;
  PatternPtr pattern;  // Null in a default-constructed matrix, and in a temporary until it is computed.
  DensePtr values;
  std::shared_ptr<Layouts> layouts;  // Null in a temporary, which is used once.
  bool is_view = false;

  DType dtype() const { return values->dtype; }

  /// Gives a temporary its pattern. Its values are allocated by the step that writes them.
  void adopt(PatternPtr entries) {
    pattern = std::move(entries);
    values->rows = pattern->csr.nnz;
  }
};

/// Without pattern, memory or layouts.
SparsePtr sparse_shape(DType dtype, Index rows, Index cols);

/// A matrix for the user to keep.
SparsePtr make_sparse(PatternPtr pattern, DensePtr values);

/// Makes a temporary's storage the destination's, which keeps its choice of format.
void take_over(SparseState& destination, const SparseState& temporary);

void add_buffers(Participants& participants, const SparseState& state);

}  // namespace lacuna::detail
