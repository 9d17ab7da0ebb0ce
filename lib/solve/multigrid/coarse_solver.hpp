#pragma once

#include "solve/multigrid/cycle.hpp"
#include "solve/multigrid/level.hpp"

// The dense matrix that stands for a cycle's smallest levels. It is in double precision, and stored by rows.
namespace lacuna::detail {

struct PseudoInverse {
  DensePtr matrix;
  AnyVector null_shares;  // They add up to about the dimension of the null space that it leaves out.
};

/// The inverse of the scaled level, which leaves out what is null to within `noise` times the mass.
PseudoInverse pseudo_inverse(const Level& level, double noise);

/// The cycle of these levels, as one matrix. `inverse` is for the level below them, and may be null.
DensePtr collapsed(const std::vector<CycleLevel>& levels, const DensePtr& inverse);

CoarseSolver dense_coarse_solver(const DensePtr& inverse);

}  // namespace lacuna::detail
