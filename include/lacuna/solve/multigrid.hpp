#pragma once

#include "lacuna/front/assign.hpp"
#include "lacuna/front/matrix.hpp"
#include "lacuna/solve/methods.hpp"

namespace lacuna {

struct AmgOptions {
  Index block_size = 0;  // The unknowns at each node, which must be consecutive. 0 finds it from the pattern.
  double strength = 0.25;  // Two unknowns may merge if their entry is at least this share of their largest.
  Index coarsest_size = 128;     // A level with at most this many rows is solved exactly.
  bool single_precision = true;  // Of the cycle, where the range of the values allows it.
};

namespace detail {

Preconditioner multigrid_choice(const DensePtr& modes, const AmgOptions& options);
Extents rigid_body_extents(const DenseState& points);
void set_rigid_body_modes(const DensePtr& points, const DensePtr& modes);

}  // namespace detail

/// Algebraic multigrid, for matrices from diffusion, elasticity, convection and graphs.
Preconditioner amg(const AmgOptions& options = {});

/// The same, with vectors that the matrix nearly takes to 0 as the columns of `modes`. They are copied.
template <Expression E, class Compiler = detail::ThisCompiler>
requires MatrixExpression<E> || VectorExpression<E> Preconditioner amg(const E& modes,
                                                                       const AmgOptions& options = {}) {
  detail::ContainerFor<E> copy;
  detail::assign<Compiler>(copy, modes);
  return detail::multigrid_choice(state_of(copy), options);
}

/// The translations and rotations of a body, as modes for amg(). `points` has a row for each node, with 2 or
/// 3 coordinates. The result has a row for each coordinate of each node, and 3 or 6 columns.
template <MatrixExpression E, class Compiler = detail::ThisCompiler>
requires std::floating_point<typename E::value_type> Matrix<typename E::value_type> rigid_body_modes(
    const E& points) {
  Matrix<typename E::value_type> copy;
  detail::assign<Compiler>(copy, points);
  const detail::Extents extents = detail::rigid_body_extents(*state_of(copy));
  Matrix<typename E::value_type> modes(extents.rows, extents.cols);
  detail::set_rigid_body_modes(state_of(copy), state_of(modes));
  return modes;
}

}  // namespace lacuna
