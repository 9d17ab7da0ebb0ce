#pragma once

#include <span>

#include "storage/sparse_moves.hpp"

// Sparse matrices that are put together from smaller ones: for each, its pattern, and then its values.
namespace lacuna::detail {

PatternPtr kron_pattern(Device& device, const CsrView& left, const CsrView& right);
void kron_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& left,
                 const Lookup& right);

/// Parts that don't overlap. Those that share a row come from left to right.
PatternPtr placed_pattern(Device& device, Index rows, Index cols, std::span<const PatternPtr> parts,
                          std::span<const Position> corners);
void place_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& part,
                  Position corner);

}  // namespace lacuna::detail
