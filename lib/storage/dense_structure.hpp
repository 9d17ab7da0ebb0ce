#pragma once

#include "lacuna/base/payloads.hpp"
#include "storage/sparse_moves.hpp"

// Dense results whose elements are looked up in other matrices.
namespace lacuna::detail {

void copy_diagonal(Device& device, const DenseState& out, const Lookup& source, Index k);

/// Elements outside the band become 0, and aren't read.
void copy_band(Device& device, const DenseState& out, const Lookup& source, Band band);

void dense_kron(Device& device, const DenseState& out, const Lookup& left, const Lookup& right,
                Index right_rows, Index right_cols);

}  // namespace lacuna::detail
