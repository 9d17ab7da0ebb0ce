#pragma once

#include <functional>

#include "solve/multigrid/coarsening/aggregates.hpp"
#include "solve/multigrid/level.hpp"

namespace lacuna::detail {

/// What a level's interpolation depends on: the matrix's Hermitian part and the rest, its skew part.
struct SplitMatrix {
  SparsePtr hermitian;
  SparsePtr skew;  // With the same pattern. Null if the matrix is Hermitian.
};

/// Of the matrix in R * A * P. The restriction is the adjoint of the left interpolation.
enum class Side : std::uint8_t { left, right };

/// The choices for one level that stay when its values change.
struct Coarsening {
  Index coarse_rows = 0;
  /// The matrix that takes a vector of the next level to this one.
  std::function<SparsePtr(const LevelMatrix&, const SplitMatrix&, Side)> interpolation = {};
  DensePtr coarse_modes = {};     // The near-null vectors on the next level, if they were given.
  SparsePtr to_be_smoothed = {};  // Of nodes: the interpolation before its smoothing step, if it gets one.
};

/// For one unknown at each node, where the constant vector is nearly null.
Coarsening coarsen_scalars(const LevelMatrix& level, const SplitMatrix& split, double strength);

/// The same from aggregates that the caller has made.
Coarsening from_aggregates(const Aggregates& aggregates, const SplitMatrix& split);

/// What the smoothing step of nodes multiplies each row by.
inline AnyExpression smoothing_steps(const AnyVector& scales) {
  return (4.0 / 3) * hadamard_of(scales, scales);
}

/// For `block_size` unknowns at each node. `modes` is stored by rows, in the matrix's type.
Coarsening coarsen_nodes(const LevelMatrix& level, const SplitMatrix& split, Index block_size,
                         const DensePtr& modes, double strength);

/// The number of consecutive rows that have the same nodes as neighbours, or 1.
Index unknowns_per_node(const CsrView& csr);

/// A column for each unknown of a node, which is 1 for that unknown of all nodes.
DensePtr translations(DType dtype, Index rows, Index block_size);

/// Rigid body modes whose rotations are about this point, which is in double precision.
void set_modes_about(const AnyVector& centre, const DensePtr& points, const DensePtr& modes);

}  // namespace lacuna::detail
