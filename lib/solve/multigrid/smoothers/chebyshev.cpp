#include <numbers>

#include "solve/multigrid/smoothers/smoother.hpp"

namespace lacuna::detail {

/// The weights are the inverses of the roots of Chebyshev's polynomial on [lowest, 1].
SmootherPtr chebyshev_smoother(const SmoothedLevel& level) {
  // Up to this mean row length, a second step on the finest level costs more than the iterations that it
  // saves: 15.9 ms against 15.2 on poisson3d, and 19.4 against 16.8 on triangles (H100).
  constexpr Index longest_one_step_row = 10;
  const bool has_two_steps = level.number > 0 || level.entries > longest_one_step_row * level.rows;
  const double lowest = has_two_steps ? 0.15 : 0.25;
  const double middle = (1 + lowest) / 2;
  const double offset = (1 - lowest) / 2 / std::numbers::sqrt2;
  return has_two_steps ? richardson_steps(1 / (middle + offset), 1 / (middle - offset))
                       : richardson_steps(1 / middle);
}

}  // namespace lacuna::detail
