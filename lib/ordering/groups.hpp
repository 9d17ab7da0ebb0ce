#pragma once

#include "storage/sparse.hpp"

// Matrices that put a graph's vertices, or a matrix's rows, into groups.
namespace lacuna::detail {

/// Row i has a 1 in column columns[i].
SparsePtr one_in_each_row(const Array<std::int32_t>& columns, Index cols, DType dtype);

/// Row g lists the members of group g, in ascending order.
PatternPtr members_of_groups(const Array<std::int32_t>& group_of, Index groups);

/// Entry (g, h) is the sum of the entries between the members of g and those of h.
SparsePtr sums_between(const SparsePtr& matrix, const Array<std::int32_t>& group_of, Index groups);

}  // namespace lacuna::detail
