#pragma once

#include "lacuna/kernels/semiring.hpp"
#include "storage/sparse_moves.hpp"
#include "storage/symbolic.hpp"

// Single elements of a product, each from a row of the left operand and a row of the right one's transpose.
namespace lacuna::detail {

/// The mask's entries at which the product has one, with their sources.
SymbolicResult masked_pattern(Device& device, const PatternPtr& mask, const CsrView& left,
                              const CsrView& turned);

struct MaskedProduct {
  CsrView entries;
  CsrValues factors;  // The mask's values.
  Lookup left;        // A sparse one isn't transposed. At most one of the two is dense.
  Lookup turned;
};

/// An entry to which no product contributes gets 0, whatever its factor. All values have out's type.
void masked_values(Device& device, const MaskedProduct& job, const DenseState& out);

void semiring_elements(Device& device, const CompiledSemiring& ring, DType dtype, const SemiringJob& job);

}  // namespace lacuna::detail
