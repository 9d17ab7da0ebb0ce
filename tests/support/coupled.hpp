#pragma once

#include <numeric>
#include <random>

#include "support/meshes.hpp"

// Systems that couple several kinds of unknown.

namespace test {

inline Mesh joined(const Mesh& k, const Mesh& b, double stabilisation = 0, double sign = 1) {
  return la::block_matrix<2, 2>(k, transpose(b), sign * b, -sign * stabilisation * Mesh::identity(b.rows()));
}

/// A staggered grid, whose last line of faces in each direction is open.
struct Channel {
  explicit Channel(la::Index side) {
    const Mesh one = Mesh::identity(side);
    const Mesh step = differences(side, true)(la::range(0, side), la::all);
    viscosity = blockdiag(laplacian(side), laplacian(side));
    divergence = la::block_matrix<1, 2>(kron(step, one), kron(one, step));
  }

  Mesh stokes() const { return joined(viscosity, divergence); }
  Mesh darcy() const { return joined(Mesh::identity(viscosity.rows()) + 0.125 * abs(viscosity), divergence); }

  Mesh viscosity;
  Mesh divergence;
};

/// A grid of resistors with voltage sources between distant nodes, and one that fixes the sum of all.
inline Mesh circuit(la::Index side) {
  const la::Index size = side * side;
  const Mesh one = Mesh::identity(size);
  const la::Index count = size / 100;
  const Mesh sources = one(la::range(0, 37 * count, 37), la::all) -
                       one(la::range(size / 2, size / 2 + 37 * count, 37), la::all);
  const Mesh total = transpose(la::sparse(la::Vector<double>(size, 1.0 / 64)));
  return joined(laplacian(side), la::block_matrix<2, 1>(sources, total));
}

/// Balances of oil and water in each cell, by its pressure and its saturation, or with those in the other
/// order.
inline Mesh waterflood(la::Index side, bool starts_with_pressure = true) {
  const Mesh one = Mesh::identity(side);
  const Mesh upwind = differences(side, true)(la::range(0, side), la::all);
  const Mesh transport = Mesh::identity(side * side) +
                         2 * kron(abs(diagonal_matrix(diagonal(upwind))) - abs(tril(upwind, -1)), one);
  const auto in_cell = [&](double oil, double water, bool is_pressure) {
    const la::Index field = is_pressure == starts_with_pressure ? 0 : 1;
    return Mesh::from_triplets(2, 2, {0, 1}, {field, field}, {oil, water});
  };
  return kron(laplacian(side), in_cell(0.75 * 0x1p-20, 0.25 * 0x1p-20, true)) +
         kron(transport, in_cell(-1, 1, false));
}

inline std::vector<la::Index> shuffled(la::Index size) {
  std::vector<la::Index> order(size);
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937(5));
  return order;
}

/// steps(), with the pressures in their own units.
inline la::Vector<double> flood_answer(la::Index size, bool starts_with_pressure = true) {
  la::Vector<double> x = steps<double>(size);
  x(la::range(starts_with_pressure ? 0 : 1, size, 2)) *= 0x1p20;
  return x;
}

}  // namespace test
