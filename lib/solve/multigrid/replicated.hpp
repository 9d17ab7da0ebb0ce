#pragma once

#include "solve/multigrid/cycle.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/system/abilities.hpp"

namespace lacuna::detail {

/// The coarse solver of a distributed hierarchy. Every process has a copy of the level, with a hierarchy of
/// its own below it, so that small levels cost no messages.
class ReplicatedLevels {
 public:
  ReplicatedLevels(const Level& level, const NearNullSpace& space, MultigridRequest request);

  /// As Operator::refresh.
  bool refresh(const Level& level);

  /// It refers to this object.
  CoarseSolver coarse_solver() const;
  Coverage coverage() const { return coverage_of(cycle_); }

 private:
  SystemPtr level_;
  AnyVector inverse_scales_;
  OperatorPtr cycle_;
};

}  // namespace lacuna::detail
