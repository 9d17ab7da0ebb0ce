#include "solve/multigrid/cycle.hpp"

namespace lacuna::detail {

Cycle::Cycle(std::vector<CycleLevel> levels, CoarseSolver coarse_solver, DType dtype, Index columns)
    : levels_(std::move(levels)), coarse_solver_(std::move(coarse_solver)) {
  const auto add_vectors = [&](Index rows, bool has_spare) {
    const auto vector = [&](Index size) { return unset_vector(dtype, size * columns); };
    vectors_.push_back({vector(rows), vector(rows), vector(has_spare ? rows : 0), columns});
  };
  for (const CycleLevel& level : levels_) add_vectors(level.a->rows(), true);
  if (coarse_solver_.solve) add_vectors(coarse_solver_.rows, false);
}

void Cycle::descend(std::size_t number) const {
  const LevelVectors& own = vectors_[number];
  if (number == levels_.size()) {
    coarse_solver_.solve(own.b, own.x);
  } else {
    const CycleLevel& level = levels_[number];
    const AnyExpression a = level.a->product();
    auto [x, residual] = level.smoother->presmooth(a, own);
    if (level.restriction) {
      const LevelVectors& coarse = vectors_[number + 1];
      own.set(own.spare, residual);
      coarse.set(coarse.b, level.restriction->product() * own.block(own.spare));
      descend(number + 1);
      x = x + level.interpolation->product() * coarse.block(coarse.x);
    }
    own.set(own.x, level.smoother->postsmooth(a, x, own));
  }
}

}  // namespace lacuna::detail
