#pragma once

#include "solve/multigrid/level.hpp"
#include "solve/structure/nodes.hpp"

namespace lacuna::detail {

/// A matrix as the sum of its Hermitian and skew-Hermitian parts.
struct SplitMatrix {
  SparsePtr hermitian;
  SparsePtr skew;  // With the same pattern. Null if the matrix is Hermitian.
};

/// Of the matrix in R * A * P. The restriction is the adjoint of the left interpolation.
enum class Side : std::uint8_t { left, right };

/// Vectors that a level's matrix takes nearly to 0, which the next level must be able to represent.
struct NearNullSpace {
  Nodes nodes = {};
  DensePtr vectors = {};  // Stored by rows, in the level's type. Null stands for the constant vector.
};

/// The choices for one level that stay when its values change.
struct Coarsening {
  Index coarse_rows = 0;  // Of this process.
  /// The matrix that takes a vector of the next level to this one.
  std::function<SystemPtr(const Level&, const SplitMatrix&, Side)> interpolation = {};
  /// Whether this process's aggregates don't suit the level's new values.
  std::function<bool(const Level&, const SplitMatrix&)> is_outdated = {};
  NearNullSpace near_null_space = {};  // Of the next level.
};

/// A parameter of the hierarchy. No aggregate crosses between processes, but the interpolation does.
struct CoarseningMethod {
  Coarsening (*coarsen)(const Level&, const SplitMatrix&, const NearNullSpace&, double strength);
  bool has_mixed_units;  // As in LevelTraits.
  bool reads_ghosts;     // Whether it gets the split of the subdomain's matrix, or of the diagonal block.
};

/// For one unknown at each node, where the constant vector is nearly null.
CoarseningMethod scalar_aggregation();

/// For any number of unknowns at each node, and any near null space.
CoarseningMethod nodal_aggregation();

}  // namespace lacuna::detail
