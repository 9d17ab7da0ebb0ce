#pragma once

#include "lacuna/solve/multigrid.hpp"
#include "solve/multigrid/coarsening.hpp"
#include "solve/multigrid/cycle.hpp"

namespace lacuna::detail {

struct MultigridRequest {
  AmgOptions options = {};
  DensePtr modes = {};
  std::optional<bool> is_hermitian = {};  // If the caller has found out.
  bool expects_updates = true;            // Otherwise the symbolic products aren't kept until the first.
};

/// The preconditioner is diagonal(out) * cycle * diagonal(in), where the largest of `in` is 1.
struct OuterScales {
  AnyVector in;
  AnyVector out;
};

struct LevelSize {
  Index rows;
  Index entries;
};

/// All that depends on the values.
struct HierarchyValues {
  CycleMatrices matrices;
  OuterScales scales;
  DType cycle_dtype;
  bool is_hermitian;
  std::vector<LevelSize> sizes;
};

/// The levels of algebraic multigrid for one matrix.
class Hierarchy {
 public:
  Hierarchy(const SparsePtr& matrix, MultigridRequest request);

  /// As Operator::refresh.
  bool refresh(const SparsePtr& matrix);

  const HierarchyValues& values() const { return values_; }

  /// A sentence and a table.
  std::string describe() const;

 private:
  /// Chooses the coarsenings if it `is_first`, and otherwise follows them. Gives nothing if they don't apply.
  std::optional<HierarchyValues> compute(const SparsePtr& matrix, bool is_first);
  bool add_coarsening(const LevelMatrix& level, const SplitMatrix& split, DensePtr& modes);

  MultigridRequest request_;
  Index block_size_;
  std::vector<Coarsening> coarsenings_;
  HierarchyValues values_;
};

/// A dense inverse of the scaled level, which leaves out what is null to within `noise` times the mass.
DensePtr pseudo_inverse(const LevelMatrix& level, double noise);

/// The cycle of these levels, as one dense matrix.
DensePtr collapsed(const CycleMatrices& matrices);

}  // namespace lacuna::detail
