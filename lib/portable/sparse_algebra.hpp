#pragma once

#include <span>

#include "data/derived.hpp"
#include "data/sparse.hpp"
#include "lacuna/expr/payloads.hpp"
#include "portable/sparse_moves.hpp"

// Sparse results other than products and selections: for each, its pattern, and then its values.
namespace lacuna::detail {

/// Where the result is the same as an operand, these return that operand.
Derived unite(Device& device, std::span<const PatternPtr> operands);
Derived intersect(Device& device, std::span<const PatternPtr> operands);

struct MergedTerm {
  Multiplier weight;
  CsrValues values;
  MaskView mask;
};

/// This many terms take one pass, in which `out` may be a term that has no mask.
inline constexpr int terms_per_merge = 4;
void merge_values(Device& device, const DenseState& out, std::span<const MergedTerm> terms);

/// With sources.
Derived band_pattern(Device& device, const CsrView& csr, Band band);

/// The elements whose magnitude isn't at most `tolerance`. It waits.
void prune_into(Device& device, SparseState& out, const Lookup& source, double tolerance);

PatternPtr kron_pattern(Device& device, const CsrView& left, const CsrView& right);
void kron_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& left,
                 const Lookup& right);

/// Parts that don't overlap. Those that share a row come from left to right.
PatternPtr placed_pattern(Device& device, Index rows, Index cols, std::span<const PatternPtr> parts,
                          std::span<const Position> corners);
void place_values(Device& device, const CsrView& csr, const DenseState& out, const Lookup& part,
                  Position corner);

/// out = the matrix's values times the scale's elements at their positions.
void scale_values(Device& device, const DenseState& out, const Lookup& matrix, const Lookup& scale);

}  // namespace lacuna::detail
