#pragma once

#include "data/blocks.hpp"
#include "data/sparse.hpp"

// Moves values between sparse, dense and block storage. Outputs are already allocated.
namespace lacuna::detail {

/// Any matrix, as something to look elements up in.
struct Lookup {
  CsrView csr;  // Without offsets, `values` is a dense matrix.
  Strided values;
  DType dtype = DType::f64;
  bool transposed = false;
};

/// out's values are the source's elements at its entries.
void sample(Device& device, const CsrView& entries, const DenseState& out, const Lookup& source);

/// out's values are the source's diagonal blocks.
void sample_blocks(Device& device, const BlockShape& shape, Layout layout, const DenseState& out,
                   const Lookup& source);

/// out += weight * sparse, touching only the sparse matrix's entries.
void add_entries(Device& device, const DenseState& out, const Multiplier& weight, const Lookup& sparse);

/// The pattern of blockdiag(Ls). Its values are row-major blocks as they are stored.
PatternPtr block_diagonal_pattern(Device& device, const BlockShape& shape);

/// For checked selections. The cost follows the entries of the selected rows.
Rearranged select_pattern(Device& device, const CsrView& csr, const Selection& rows, const Selection& cols);

}  // namespace lacuna::detail
