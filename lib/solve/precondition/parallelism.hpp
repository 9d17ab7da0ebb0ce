#pragma once

#include "storage/sparse.hpp"

// How many rows of incomplete factors a GPU can work on at once, and an order that makes it more.
namespace lacuna::detail {

/// A permutation after which a triangle has few levels, or null if it has few already or is a narrow band.
SparsePtr cyclic_colouring(const PatternPtr& lower);

/// Whether the host would substitute in the matrix's triangles faster than a GPU, because a long chain of
/// rows or one long row leaves little to do in parallel. Waits.
bool is_sequential(const SparseState& matrix);

}  // namespace lacuna::detail
