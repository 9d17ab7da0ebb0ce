#pragma once

#include "solve/batch/elimination.hpp"

// The ways to solve a member, in the order in which they are tried. Each takes the members that are at its
// stage, gives those their verdicts if the batch has a place for them, and solves if there are sides.
// Whatever a task refers to must outlive it.
namespace lacuna::detail::batch {

struct BatchIteration {
  bool is_cg = false;  // Otherwise it is BiCGSTAB.
  double tolerance = 0;
  int most_iterations = 0;  // 0 if no member iterates.
  double least_margin = 0;  // With 0, a member that isn't diagonally dominant finds its margin by iterating.
};

/// Fails the members that aren't finite or have an empty line, finds the others' margins, and gives each its
/// first stage.
Task screen_members(Device& device, const Batch& batch, const BatchIteration& iteration);

/// With Jacobi's preconditioner.
Task iterate_members(Device& device, const Batch& batch, const BatchIteration& iteration, const Sides& sides);
bool iteration_fits_on_chip(const DeviceInfo& device, const Batch& batch);

/// `kept` has the factors of all members, or is null. It is valid only with the same shape of team.
Task eliminate_members(Device& device, const Batch& batch, const Elimination& elimination, TeamShape shape,
                       void* kept, const Sides& sides);
TeamShape elimination_shape(const Device& device, const Batch& batch, const Elimination& elimination);

/// How many members were sound only with pivots of their own, and the first of them. It starts as all ones.
struct Rescued {
  unsigned less_one;
  unsigned first;
};

/// It keeps no factors. `rescued` may be null.
Task pivot_members(Device& device, const Batch& batch, const Structure& structure, Index most_bytes,
                   const Sides& sides, Rescued* rescued);

}  // namespace lacuna::detail::batch
