#pragma once

#include "storage/sparse.hpp"

namespace lacuna::detail {

/// ILU(0) in place: L below the diagonal, without its ones, and U. `lower` is the lower triangle's pattern.
void factor_incompletely(const SparseState& matrix, const PatternPtr& lower);

}  // namespace lacuna::detail
