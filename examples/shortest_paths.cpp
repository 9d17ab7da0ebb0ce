// Bellman and Ford's shortest paths, as products in the min-plus semiring.
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <limits>

namespace la = lacuna;

int main() {
  constexpr la::Index side = 30;
  // On a grid of streets, a step east costs 2 and a step south 3. Entry (i, j) is the step from i to j.
  const la::SparseMatrix<double> next = diagonal_matrix(la::Vector<double>(side - 1, 1), 1);
  const auto same = la::SparseMatrix<double>::identity(side);
  const la::SparseMatrix<double> steps = 2 * kron(same, next) + 3 * kron(next, same);

  la::Vector<double> distance(side * side, std::numeric_limits<double>::infinity());
  distance.set(0, 0);
  la::Vector<double> before;
  do {
    before = distance;
    distance = minimum(distance, product(transpose(steps), distance, la::min_plus));
  } while (any_of(distance < before));

  const auto blocks = la::linspace<double>(0, side - 1, side);
  const la::Matrix<double> known = 2 * repeat_rows(blocks, side) + 3 * repeat_cols(blocks, side);
  std::cout << "The far corner is " << max(distance) << " away, and " << count(distance != flatten(known))
            << " distances are wrong.\n";
}
