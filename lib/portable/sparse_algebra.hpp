#pragma once

#include <span>

#include "data/derived.hpp"
#include "data/sparse.hpp"
#include "lacuna/expr/payloads.hpp"
#include "portable/sparse_moves.hpp"

// Sparse results that work entry by entry: for each, its pattern, and then its values.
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

/// out = the matrix's values times the scale's elements at their positions.
void scale_values(Device& device, const DenseState& out, const Lookup& matrix, const Lookup& scale);

}  // namespace lacuna::detail
