#pragma once

#include "lacuna/solve/multigrid.hpp"
#include "solve/multigrid/coarsening/coarsening.hpp"
#include "solve/multigrid/smoothers/smoother.hpp"

namespace lacuna::detail {

struct MultigridRequest {
  AmgOptions options = {};
  DensePtr near_null_vectors = {};        // This process's rows.
  std::optional<bool> is_hermitian = {};  // If the caller has found out.
  bool expects_updates = true;            // If not, the patterns of the sparse products are freed.
  /// Whether it resolves all that double precision can. A singular matrix may then defeat it.
  bool resolves_weak_links = false;
  bool limits_fill = false;  // Whether it throws OutOfMemory once a level is far larger than the finest.
  std::optional<CoarseningMethod> coarsening = {};  // By default it follows from the near null space.
  SmootherMethod smoother = nullptr;                // By default it follows from the symmetry.
};

/// One V-cycle, as an operator.
OperatorPtr multigrid_operator(const SystemPtr& system, MultigridRequest request);

/// As amg() makes it, but without the patterns of its products. They would save an update a little time, and
/// take as much memory as the matrix.
OperatorPtr multigrid_for_block(const SystemPtr& block, const AmgOptions& options = {});

}  // namespace lacuna::detail
