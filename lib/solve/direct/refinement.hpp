#pragma once

#include "dynamic/vectors.hpp"
#include "lacuna/solve/methods.hpp"

// Iterative refinement: solving again for the true residual, and adding that.
namespace lacuna::detail {

/// Stores an approximation of inverse(A) * b in x.
using ApplyInverse = std::function<void(const AnyExpression& b, const DensePtr& x)>;

/// The guess in x isn't used, and stays if no finite solution is found. The caller names the report's method.
/// `is_stable` tells whether only rounding is left in each row.
SolveReport refine(const SparsePtr& matrix, const ApplyInverse& inverse, AnyVector& x, const AnyVector& b,
                   bool* is_stable = nullptr);

/// For many columns at once, with a sparse or dense matrix. It reports on the last column, and only if every
/// column passes the tests that a single one would.
std::optional<SolveReport> refine_block(const AnyExpression& matrix, const ApplyInverse& inverse,
                                        const DensePtr& x, const DensePtr& b);

}  // namespace lacuna::detail
