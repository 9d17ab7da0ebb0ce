#pragma once

#include "formats/format_choice.hpp"
#include "lacuna/kernels/spmv.hpp"
#include "storage/sparse.hpp"

// Copies of a matrix's values in faster formats. Each function also accepts a temporary matrix, which keeps
// no copies.
namespace lacuna::detail {

/// A matrix as a kernel walks it, and what keeps that memory alive.
struct Traversal {
  FormatView view;
  const PatternPtr* pattern;           // In the traversal's orientation. The matrix or `caches` holds it.
  std::shared_ptr<const void> caches;  // Null if it uses none.
};

/// In CSR order, with no copy of the values.
Traversal plain_traversal(const SparseState& matrix, bool transposed);

/// What the shape alone says. `nnz` is -1 if it isn't known.
MatrixFacts shape_facts(Index rows, Index cols, Index nnz, DType dtype, bool transposed);

/// For a product with this many columns. Runs the analysis first if the planner wants it.
MatrixFacts facts_of(Device& device, const SparseState& matrix, bool transposed, Index columns);

/// Builds or refreshes the chosen copy, and counts a product. Without memory for the copy, gives CSR.
Traversal traversal_of(Device& device, const SparseState& matrix, bool transposed,
                       const FormatChoice& choice);

/// After the values change, waits for the device to check that a compact format still fits them. Otherwise
/// the format of the next products would depend on timing.
void confirm_format(Device& device, const SparsePtr& state);

}  // namespace lacuna::detail
