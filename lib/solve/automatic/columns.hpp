#pragma once

#include <functional>

#include "solve/system/strategy.hpp"

namespace lacuna::detail {

/// Solves one column. If there is a report, x holds what was found for several columns at once.
using ColumnSolve =
    std::function<void(const DensePtr& b, const DensePtr& x, const std::optional<SolveReport>& shared)>;

/// Gives the strategy the columns of `in` in the groups that suit it, and `solve_column` those that are still
/// to be solved or checked. `report` is set for a group that needs neither.
void solve_in_groups(Strategy& strategy, DType dtype, const DensePtr& in, const DensePtr& out,
                     SolveReport& report, const ColumnSolve& solve_column);

}  // namespace lacuna::detail
