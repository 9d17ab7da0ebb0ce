#pragma once

#include "support/systems.hpp"

// Systems of the kinds that multigrid is for.

namespace test {

using Mesh = la::SparseMatrix<double>;

/// Finite volumes on a cube, where each block of 4^3 cells has a conductivity between 0.01 and 100.
inline Mesh jumping_conductivity(la::Index side) {
  std::vector<double> resistances;
  for (la::Index cell = 0; cell < side * side * side; ++cell) {
    const la::Index block = cell % side / 4 * 31 + cell / side % side / 4 * 17 + cell / side / side / 4 * 7;
    resistances.push_back(std::pow(10.0, static_cast<double>(block * block % 41) / 10 - 2));
  }
  const la::Vector<double> resistance(resistances);
  const Mesh line = differences(side, true);
  const Mesh one = Mesh::identity(side);
  Mesh sum(resistance.size(), resistance.size());
  for (const Mesh& gradient :
       {Mesh(kron(line, kron(one, one))), Mesh(kron(one, kron(line, one))), Mesh(kron(kron(one, one), line))})
    sum = sum + transpose(gradient) * diagonal_matrix(pow(0.5 * abs(gradient) * resistance, -1)) * gradient;
  return 0.5 * sum + 0.5 * transpose(sum);
}

/// A beam of springs between each node and its neighbours, also the diagonal ones. One end is held. With
/// `skew`, the diagonal springs each point a little aside.
struct Beam {
  Beam(la::Index length, la::Index width, la::Index axes, double skew = 0) {
    const la::Index section = axes == 2 ? width : width * width;
    const auto place = [&](la::Index node) {
      return Eigen::Vector3<la::Index>(node / section, node % width, node % section / width)
          .cast<double>()
          .eval();
    };
    std::vector<la::Index> springs;
    std::vector<la::Index> unknowns;
    std::vector<double> directions;
    std::vector<double> coordinates;
    la::Index count = 0;
    for (la::Index node = section; node < (length + 1) * section; ++node) {
      for (la::Index k = 0; k < axes; ++k) coordinates.push_back(place(node)[k]);
      for (la::Index other = std::max<la::Index>(0, node - 2 * section); other < node; ++other) {
        Eigen::Vector3d along = place(node) - place(other);
        if (along.cwiseAbs().maxCoeff() > 1) continue;
        if (along.squaredNorm() > 1) along += skew * (Eigen::Array3d(1, 2, 3) * count).sin().matrix();
        for (la::Index k = 0; k < (other < section ? 1 : 2) * axes; ++k) {
          springs.push_back(count);
          unknowns.push_back(((k < axes ? node : other) - section) * axes + k % axes);
          directions.push_back(k < axes ? along[k] : -along[k - axes]);
        }
        ++count;
      }
    }
    const Mesh stretches = Mesh::from_triplets(count, length * section * axes, springs, unknowns, directions);
    stiffness = transpose(stretches) * stretches;
    points = la::Matrix<double>(length * section, axes, coordinates);
  }

  Mesh stiffness;
  la::Matrix<double> points;
};

/// Solves for steps(), checks each element, and gives the number of iterations.
template <class T>
la::Index iterations_to_steps(const la::SparseMatrix<T>& a, const la::Solver<T>& prepared,
                              double double_error = 1e-5) {
  const la::Vector<T> x = steps<T>(a.rows());
  BOOST_TEST(
      each_close(host(solve(prepared, a * x)), host(x), sizeof(la::Real<T>) == 4 ? 2e-2 : double_error));
  return prepared.report().iterations;
}

template <class T>
la::Index amg_iterations(const la::SparseMatrix<T>& a, const la::Method& method = la::cg(),
                         const la::Preconditioner& m = la::amg()) {
  return iterations_to_steps(a, solver(a, method, m));
}

template <class T>
la::SparseMatrix<T> in_type(const Mesh& mesh) {
  return la::cast<T>(mesh);
}

template <class Printable>
std::string printed(const Printable& value) {
  std::ostringstream out;
  out << value;
  return out.str();
}

/// A grid that is held at 1 along its first line. The links from line `cut` to the next have this weight.
inline std::pair<Mesh, la::Vector<double>> grid_with_seam(la::Index side, la::Index cut, double weight) {
  const Mesh steps = differences(side, false);
  const Mesh one = Mesh::identity(side);
  la::Vector<double> weights(side - 1, 1);
  weights.set(cut, weight);
  la::Vector<double> held(side * side);
  held(la::range(0, side)) += 1;
  return {kron(Mesh(transpose(steps) * diagonal_matrix(weights) * steps), one) +
              kron(one, Mesh(transpose(steps) * steps)) + diagonal_matrix(held),
          held};
}

}  // namespace test
