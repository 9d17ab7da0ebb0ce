#pragma once

#include <numbers>

#include "support/decompositions.hpp"
#include "support/systems.hpp"

namespace test {

template <class T>
inline constexpr double accuracy = sizeof(la::Real<T>) == 4 ? 1e-4 : 1e-7;

/// Of the Laplacian on a square grid with fixed edges, ascending.
inline Reference grid_eigenvalues(la::Index side) {
  const Eigen::ArrayXd line = 2 - 2 * (Eigen::ArrayXd::LinSpaced(side, 1, static_cast<double>(side)) *
                                       std::numbers::pi / static_cast<double>(side + 1))
                                          .cos();
  Eigen::ArrayXd all = (line.replicate(1, side) + line.transpose().replicate(side, 1)).reshaped();
  std::sort(all.begin(), all.end());
  return all.cast<Number>();
}

/// The Laplacian of a line with free ends, whose null vector is constant.
inline la::SparseMatrix<double> free_line(la::Index size) {
  const la::SparseMatrix<double> steps = differences(size, false);
  return transpose(steps) * steps;
}

template <class T>
boost::test_tools::assertion_result is_orthonormal(const la::Matrix<T>& vectors) {
  const Reference v = host(vectors);
  return close(v.adjoint() * v, Reference::Identity(v.cols(), v.cols()), accuracy<T>);
}

}  // namespace test
