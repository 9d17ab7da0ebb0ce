#pragma once

#include "solve/batch/pivots.hpp"
#include "solve/batch/schedule.hpp"

namespace lacuna::detail::batch {

/// LU with fixed pivots. The factors are stored step by step: its row of L, its column of U, and its pivot.
/// So the products that make an entry mostly come in runs.
struct Elimination {
  int entries = 0;  // In both factors.
  double operations = 0;
  Array<int> positions;  // In the factors: of each of the pattern's entries, and then of the fill.
  Array<int> step_of_row;
  Array<int> step_of_col;
  Schedule factor;
  Schedule solve;
  Schedule solve_transposed;
};
using EliminationPtr = std::shared_ptr<const Elimination>;

/// Null if it would take more than most_operations.
EliminationPtr plan_elimination(Device& device, const Graph& rows, const Pivots& pivots);

}  // namespace lacuna::detail::batch
