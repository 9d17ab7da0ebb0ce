#pragma once

#include "backend/backend.hpp"
#include "storage/symbolic.hpp"

// A GPU takes the entries of a row of A one after another, so A * B would wait for a very long row, as each
// is in transpose(X) * X of a tall X. Such rows are cut into stretches, which are multiplied as rows of their
// own. A second product, with a matrix of ones, adds those up.
namespace lacuna::detail {

SymbolicResult plan_product(Backend& backend, const PatternPtr& left, const PatternPtr& right, DType dtype);

/// The job has the operands and the result, and `plan` is theirs.
Task planned_product(Backend& backend, const SparseProduct& job, const SymbolicResult& plan);

}  // namespace lacuna::detail
