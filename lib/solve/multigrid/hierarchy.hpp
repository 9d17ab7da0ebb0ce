#pragma once

#include "solve/multigrid/finest.hpp"
#include "solve/multigrid/replicated.hpp"

namespace lacuna::detail {

/// Of all processes.
struct LevelSize {
  Index rows;
  Index entries;
};

/// What a level left out as rounding: the rows that have mass, but a scale of 0.
struct LostRows {
  AnyVector mass;
  AnyVector scales;
};

/// All that depends on the values.
struct HierarchyValues {
  OuterScales scales;
  DType cycle_dtype;
  bool is_hermitian;
  std::vector<CycleLevel> levels = {};
  DensePtr coarse_inverse = {};            // Stands for all further levels, on one process.
  DensePtr null_shares = {};               // As in PseudoInverse, if the coarsest level is solved exactly.
  std::optional<Level> to_replicate = {};  // Stands for them on several. Only the set-up needs it.
  std::vector<LevelSize> sizes = {};
  std::vector<LostRows> lost_rows = {};  // Of the coarse levels.
};

/// The levels of algebraic multigrid for one matrix, on one process or several.
class Hierarchy {
 public:
  /// The request names a coarsening and a smoother. Its near-null vectors are ignored.
  Hierarchy(const LinearSystem& system, NearNullSpace space, MultigridRequest request);

  /// As Operator::refresh. The aggregates stay, so it refuses values that they no longer suit.
  bool refresh(const LinearSystem& system);

  const HierarchyValues& values() const { return values_; }
  const InnerProduct& inner() const { return *inner_; }
  Cycle cycle(Index columns) const;

  /// The first call for new values waits.
  Coverage coverage();

  /// A sentence and a table.
  std::string describe() const;

 private:
  /// Given the near null space, it chooses the coarsenings, and leaves that of the last level there.
  /// Otherwise it follows them, and gives nothing if they don't apply.
  std::optional<HierarchyValues> compute(const LinearSystem& system, NearNullSpace* space);
  bool add_coarsening(const Level& level, const SplitMatrix& split, NearNullSpace& space);

  std::shared_ptr<const InnerProduct> inner_;
  MultigridRequest request_;
  CoarseningMethod method_;
  Index block_size_;
  std::vector<Coarsening> coarsenings_;
  HierarchyValues values_;
  std::optional<ReplicatedLevels> replicated_;
  std::optional<Coverage> coverage_;
};

}  // namespace lacuna::detail
