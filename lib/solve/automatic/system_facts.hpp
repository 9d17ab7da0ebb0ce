#pragma once

#include "dynamic/vectors.hpp"
#include "solve/krylov/convergence_rate.hpp"
#include "solve/system/scaling.hpp"

// What a few passes over a square matrix tell about how to solve it, and how long that will take.

namespace lacuna::detail {

struct SystemFacts {
  SparsePtr matrix;
  std::optional<Scales> scales;  // If the columns are uneven.
  SparsePtr balanced;            // With those scales.
  AnyVector weights;             // They scale its rows to a norm of 1.
  AnyVector sum_shares;          // The size of each row's sum, over its norm.
  AnyVector diagonal_shares;     // The same for its diagonal entry.
  bool is_hermitian = false;
  bool has_diagonal = false;
  bool is_indefinite = false;    // Plainly so, as a saddle point or a wave equation is.
  bool is_dominant = false;      // By so much that it is well conditioned once its rows are scaled.
  double jacobi_iterations = 0;  // A low estimate.
};

[[noreturn]] void refuse_as_singular(const char* cause);

/// Throws SingularError if the matrix is plainly singular in the precision that it was given in.
SystemFacts facts_of_system(const SparsePtr& matrix, DType given);

/// Estimates in seconds, on the current device.
struct SolveTimes {
  double iteration;      // With a diagonal preconditioner.
  double multigrid;      // Set-up and one solve.
  double until_failure;  // Of all the methods without multigrid.
};

SolveTimes solve_times(const SparseState& matrix);

/// For methods without multigrid. A plane mesh needs about a seventh of it.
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
