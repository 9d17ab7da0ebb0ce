#pragma once

#include "dynamic/vectors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail {

/// For each row, in double precision, how many of its entries are at most `tiny` but above `rounding`. One
/// doesn't count if two entries of at least `strong` lead around it, as they do where an element's terms
/// cancel by chance. The matrix has this process's rows, whose own columns come first.
AnyVector count_weak_links(const SparseState& matrix, double rounding, double tiny, double strong);

}  // namespace lacuna::detail
