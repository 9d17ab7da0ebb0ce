#include "solve/multigrid/replicated.hpp"

namespace lacuna::detail {
namespace {

/// Without the level's scales, which would hide that the constant vector is nearly null. Rows that are only
/// rounding become 0.
SystemPtr replicated_matrix(const Level& level) {
  const AnyVector is_kept = vector_of(sign(level.scales), level.a->rows());
  return local_system(rescaled(*level.a, is_kept, is_kept)->replicated());
}

}  // namespace

ReplicatedLevels::ReplicatedLevels(const Level& level, const NearNullSpace& space, MultigridRequest request)
    : level_(level.a), inverse_scales_(reciprocals(level.scales)) {
  const SystemPtr whole = replicated_matrix(level);
  request.options.block_size =
      level_->inner()->holds_anywhere(!space.nodes.are_consecutive) ? 0 : space.nodes.size;
  request.near_null_vectors = space.vectors ? level_->replicated(space.vectors) : nullptr;
  cycle_ = multigrid_operator(whole, std::move(request));
}

bool ReplicatedLevels::refresh(const Level& level) {
  if (level_->inner()->holds_anywhere(!cycle_->refresh(replicated_matrix(level)))) return false;
  inverse_scales_ = reciprocals(level.scales);
  return true;
}

CoarseSolver ReplicatedLevels::coarse_solver() const {
  return {
      level_->rows(), [this](const AnyVector& in, AnyVector out) {
        const AnyVector own = unset_vector(level_->dtype(), level_->rows()) = hadamard(inverse_scales_, in);
        const AnyVector whole = vector_of(cycle_ * AnyVector(level_->replicated(own.state())), cycle_->rows);
        out = hadamard(inverse_scales_, level_->own_part(whole));
      }};
}

}  // namespace lacuna::detail
