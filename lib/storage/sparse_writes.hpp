#pragma once

#include "storage/sparse_moves.hpp"

// Placing entries in a sparse matrix. Selections have been checked, and what is written is in the pattern.
namespace lacuna::detail {

/// The entries of a rows x cols matrix that a source with this pattern reaches. Waits.
PatternPtr reached_entries(Device& device, Index rows, Index cols, const Selections& chosen,
                           const CsrView& source);

/// Writes every stored entry of the selection. Without a source, they become 0.
Task write_entries(Device& device, const SparseState& matrix, const Selections& chosen, const Lookup* source,
                   bool adds);

Task write_diagonal(Device& device, const SparseState& matrix, const DenseState& values);

/// The entries (i, i + k) of the smallest square matrix that has `count` of them.
PatternPtr shifted_diagonal_pattern(Device& device, Index count, Index k);

/// The same entries, taken row by row, in another shape.
PatternPtr reshaped_pattern(Device& device, const CsrView& csr, Index rows, Index cols);

}  // namespace lacuna::detail
