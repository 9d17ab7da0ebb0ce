#pragma once

#include "mpi/algebra.hpp"
#include "solve/multigrid/hierarchy.hpp"

// One level of multigrid across ranks. Each aggregate lies within a rank, but interpolation crosses the
// borders, so the coarse space is nearly as good as on one process.
namespace lacuna::detail {

struct SharedLevel {
  SharedLevel(DistributedPtr matrix, const std::optional<AnyVector>& given_mass, double noise,
              bool is_hermitian, bool by_nodes);

  DistributedPtr a;
  BorderedSquare bordered;
  LevelMatrix extended;  // Of the bordered square, with the ghosts settled.
  AnyVector mass;        // These two are the own parts of its vectors.
  AnyVector scales;
};

struct SharedTransfers {
  DistributedPtr interpolation;
  DistributedPtr restriction;
  DensePtr coarse_modes = {};
};

SharedTransfers coarsen_shared_scalars(const SharedLevel& level, bool is_hermitian, double strength);
SharedTransfers coarsen_shared_nodes(const SharedLevel& level, bool is_hermitian, Index block_size,
                                     const DensePtr& modes, double strength);

}  // namespace lacuna::detail
