// A plane truss, held at its left end and loaded at its right. Multigrid is told how a rigid body moves.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index length = 120;
  constexpr la::Index height = 30;
  // Rows of these take a column or a row of nodes to the bars' two ends. The held column is left out.
  const Sparse column = Sparse::identity(length);
  const Sparse column_before = Sparse::identity(length + 1)(la::range(0, length), la::range(1, length + 1));
  const Sparse level = Sparse::identity(height);
  const Sparse below = level(la::range(0, height - 1), la::all);
  const Sparse above = level(la::range(1, height), la::all);
  const auto bars = [](const Sparse& from, const Sparse& to, double x, double y) -> Sparse {
    const Sparse stretch = kron(to - from, Sparse::from_triplets(1, 2, {0, 0}, {0, 1}, {x, y}));
    return transpose(stretch) * stretch;
  };
  const Sparse K = bars(kron(column_before, level), kron(column, level), 1, 0) +
                   bars(kron(column, below), kron(column, above), 0, 1) +
                   bars(kron(column_before, below), kron(column, above), 0.5, 0.5) +
                   bars(kron(column_before, above), kron(column, below), 0.5, -0.5);

  std::vector<double> coordinates;
  std::vector<double> forces;
  for (la::Index i = 1; i <= length; ++i) {
    for (la::Index j = 0; j < height; ++j) {
      coordinates.insert(coordinates.end(), {static_cast<double>(i), static_cast<double>(j)});
      forces.insert(forces.end(), {0, i == length ? -1e-3 : 0});
    }
  }
  const la::Matrix<double> points(length * height, 2, coordinates);
  const la::Vector<double> f(forces);

  const auto S = solver(K, la::cg(), la::amg(la::rigid_body_modes(points)));
  const la::Vector<double> u = solve(S, f);
  std::cout << S << S.report();
  std::cout << "The tip sinks by " << max(-u) << '\n';
}
