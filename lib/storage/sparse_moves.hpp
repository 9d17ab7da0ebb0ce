#pragma once

#include "storage/blocks.hpp"
#include "storage/sparse.hpp"

// Moves values between sparse, dense and block storage. Outputs are already allocated.
namespace lacuna::detail {

/// Any matrix, as something to look elements up in.
struct Lookup {
  CsrView csr;  // Without offsets, `values` is a dense matrix.
  Strided values;
  DType dtype = DType::f64;
  bool transposed = false;

  template <class T>
  LACUNA_INLINE T stored(Index entry) const {
    return load_as<T>(values, dtype, {entry, 0});
  }

  /// Where an element is in `values`. The row is -1 if it is absent.
  LACUNA_INLINE Position locate(Position element) const {
    if (transposed) element = {element.col, element.row};
    return csr.offsets.data != nullptr ? Position{csr.find(element.row, element.col), 0} : element;
  }

  template <class T>
  LACUNA_INLINE T at(Position element) const {
    element = locate(element);
    return element.row < 0 ? T{} : load_as<T>(values, dtype, element);
  }
};

/// out's values are the source's elements at its entries.
void sample(Device& device, const CsrView& entries, const DenseState& out, const Lookup& source);

/// out's values are the source's diagonal blocks.
void sample_blocks(Device& device, const BlockShape& shape, Layout layout, const DenseState& out,
                   const Lookup& source);

/// out += weight * sparse, touching only the sparse matrix's entries.
void add_entries(Device& device, const DenseState& out, const Multiplier& weight, const Lookup& sparse);

/// The sum of each row of a sparse matrix that isn't transposed.
void add_up_rows(Device& device, const DenseState& out, const Lookup& sparse);

/// The pattern of blockdiag(Ls). Its values are row-major blocks as they are stored.
PatternPtr block_diagonal_pattern(Device& device, const BlockShape& shape);

}  // namespace lacuna::detail
