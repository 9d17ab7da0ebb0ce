#pragma once

#include "lacuna/solve/multigrid.hpp"
#include "solve/multigrid/coarsening/coarsening.hpp"
#include "solve/multigrid/cycle.hpp"
#include "solve/multigrid/finest.hpp"
#include "solve/system/abilities.hpp"

namespace lacuna::detail {

struct MultigridRequest {
  AmgOptions options = {};
  DensePtr modes = {};
  std::optional<bool> is_hermitian = {};  // If the caller has found out.
  bool expects_updates = true;            // Otherwise the symbolic products aren't kept until the first.
  /// Whether it resolves all that double precision can. A singular matrix may then defeat it.
  bool resolves_weak_links = false;
};

struct LevelSize {
  Index rows;
  Index entries;
};

/// What a level left out as rounding.
struct LostRows {
  AnyVector mass;
  AnyVector scales;

  bool exist(const InnerProduct& inner) const {
    return inner.reduced(ReduceOp::max, {Op::where, {{Op::less_equal, {scales, 0.0}}, mass, 0.0}}) > 0;
  }
};

struct PseudoInverse {
  DensePtr matrix;
  AnyVector null_shares;  // They add up to about the dimension of the null space that it leaves out.
};

/// All that depends on the values.
struct HierarchyValues {
  CycleMatrices matrices;
  OuterScales scales;
  DType cycle_dtype;
  bool is_hermitian;
  std::vector<LevelSize> sizes;
  std::vector<LostRows> lost_rows = {};  // Of the coarse levels.
  DensePtr null_shares = {};             // Of the coarsest, if it is solved exactly.
};

/// The levels of algebraic multigrid for one matrix.
class Hierarchy {
 public:
  Hierarchy(const SparsePtr& matrix, MultigridRequest request);

  /// As Operator::refresh.
  bool refresh(const SparsePtr& matrix);

  const HierarchyValues& values() const { return values_; }

  /// The first call for new values waits.
  Coverage coverage();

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
  std::optional<Coverage> coverage_;
};

/// The inverses of the roots of Chebyshev's polynomial on [lowest, 1], or l1-Jacobi's where the eigenvalues
/// may be complex.
std::vector<double> smoother_weights(std::size_t level_number, LevelSize finest, bool is_hermitian);

SplitMatrix split_of(const SparsePtr& a, bool is_hermitian);

/// Whether a level would keep too many rows to be worth its cost.
bool has_stalled(Index rows, Index coarse_rows);

/// The share of a row's size that rounding may have left in its sum, with room for a few levels.
inline double noise_of(DType given) { return real_of(given) == DType::f32 ? 2e-7 : 1e-12; }

/// The table in a description.
std::string table_of_levels(const std::vector<LevelSize>& sizes, std::size_t first_noted, const char* note);

/// A dense inverse of the scaled level, which leaves out what is null to within `noise` times the mass.
PseudoInverse pseudo_inverse(const LevelMatrix& level, double noise);

/// The cycle of these levels, as one dense matrix.
DensePtr collapsed(const CycleMatrices& matrices);

}  // namespace lacuna::detail
