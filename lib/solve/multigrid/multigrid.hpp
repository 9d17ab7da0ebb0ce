#pragma once

#include "solve/multigrid/hierarchy.hpp"

namespace lacuna::detail {

OperatorPtr multigrid_operator(const SparsePtr& matrix, MultigridRequest request);

}  // namespace lacuna::detail
