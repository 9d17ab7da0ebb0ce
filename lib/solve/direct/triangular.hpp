#pragma once

#include "dynamic/statements.hpp"

namespace lacuna::detail {

/// Forward or back substitution, for a triangular matrix whose diagonal is finite and has no 0.
OperatorPtr triangular_inverse(const SparsePtr& matrix);

}  // namespace lacuna::detail
