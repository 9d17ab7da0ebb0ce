#include "solve/multigrid/smoothers/smoother.hpp"

namespace lacuna::detail {

/// Two steps of l1-Jacobi, since a level's rows are already divided by their 1-norms.
SmootherPtr jacobi_smoother(const SmoothedLevel& /*level*/) {
  // Steps are stable below 2. Convection took 44, 36 and 33 iterations with weights of 1, 1.4 and 1.7.
  constexpr double weight = 1.6;
  return richardson_steps(weight, weight);
}

}  // namespace lacuna::detail
