#pragma once

#include "solve/krylov/convergence_rate.hpp"
#include "solve/system/linear_system.hpp"

// How long iterations take, and when they are given up.
namespace lacuna::detail {

/// One process gathers a distributed matrix of up to this many entries, which need about 3 GB on its host.
inline constexpr Index most_gathered_entries = 50'000'000;

/// Estimates in seconds, on the current device. All processes get the same.
struct SolveTimes {
  double iteration;      // With a diagonal preconditioner.
  double multigrid;      // Set-up and one solve.
  double until_failure;  // Of all the methods without multigrid.
};

SolveTimes solve_times(const LinearSystem& system);

/// The most iterations for methods without multigrid. A plane mesh needs about a seventh of it.
inline Index iteration_limit_for(Index rows) { return 1000 + 20 * static_cast<Index>(std::sqrt(rows)); }

/// CG's residual can stay level for a long time before it falls.
inline StallLimit plain_stall_limit(Index rows) {
  const Index limit = iteration_limit_for(rows);
  return {limit / 3, 10 * static_cast<double>(limit)};
}

/// Multigrid halves a residual in one or two iterations where it works, and in ten on elasticity without
/// modes.
inline constexpr StallLimit multigrid_stall_limit{60, 600};

}  // namespace lacuna::detail
