#pragma once

#include <span>

#include "storage/sparse_moves.hpp"

// Arithmetic on all members of SparseBlocks. Outputs are already allocated.
namespace lacuna::detail {

/// SparseBlocks, or with a stride of 0 a matrix that stands for itself in every member.
struct Members {
  Lookup first;
  Index stride = 0;

  template <class T>
  LACUNA_INLINE T value(Index member, Index entry) const {
    return first.stored<T>(member * stride + entry);
  }
};

struct MemberTerm {
  Multiplier weight;
  Members source;
};

inline constexpr int member_terms_per_pass = 4;

/// Adds the terms from left to right, at these entries of each member.
void sum_members(Device& device, const CsrView& entries, const DenseState& out,
                 std::span<const MemberTerm> terms);

/// These entries of each member's product. `right_columns` is the transpose of the right one's pattern.
void multiply_members(Device& device, const CsrView& entries, const DenseState& out, const Members& left,
                      const Members& right, const Rearranged& right_columns);

/// out = blockdiag(members) * x. Given the transpose of their pattern, it multiplies by their transposes.
void apply_members(Device& device, const DenseState& out, const Members& members, const Rearranged* transpose,
                   const Strided& x);

/// This many copies along a diagonal.
PatternPtr repeated_pattern(Device& device, const CsrView& member, Index count);

}  // namespace lacuna::detail
