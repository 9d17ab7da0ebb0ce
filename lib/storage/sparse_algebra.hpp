#pragma once

#include <span>

#include "lacuna/base/payloads.hpp"
#include "storage/sparse.hpp"
#include "storage/sparse_moves.hpp"
#include "storage/symbolic.hpp"

// Sparse results that work entry by entry: for each, its pattern, and then its values.
namespace lacuna::detail {

/// Where the result is the same as an operand, these return that operand.
SymbolicResult unite(Device& device, std::span<const PatternPtr> operands);
SymbolicResult intersect(Device& device, std::span<const PatternPtr> operands);

struct MergedTerm {
  Multiplier weight;
  CsrValues values;
  MaskView mask;
};

/// This many terms take one pass, in which `out` may be a term that has no mask.
inline constexpr int terms_per_merge = 4;
void merge_values(Device& device, const DenseState& out, std::span<const MergedTerm> terms);

/// Both also give each entry's source. If all entries are marked, marked_pattern returns the pattern itself,
/// without sources.
SymbolicResult marked_pattern(Device& device, const PatternPtr& pattern, const Mask& kept);
SymbolicResult band_pattern(Device& device, const CsrView& csr, Band band);

/// The elements whose magnitude isn't at most `tolerance`. It waits.
void prune_into(Device& device, SparseState& out, const Lookup& source, double tolerance);

/// out = the matrix's values times each scale's elements at their positions, in turn. The second may have no
/// values.
void scale_values(Device& device, const DenseState& out, const Lookup& matrix, const Lookup& first,
                  const Lookup& second);

}  // namespace lacuna::detail
