// A Google matrix: a sparse matrix of links, plus a dense chance of jumping anywhere.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  const auto A = la::SparseMatrix<double>::from_triplets(2, 2, {0, 1}, {1, 0}, {1, 1});
  la::Matrix<double> D{{0.5, 0.5}, {0.5, 0.5}};

  const la::Matrix<double> E(0.85 * A + 0.15 * D, la::Layout::col_major);  // One pass over D.
  D += A;                                                                  // Only A's entries.

  std::cout << explain(E, 0.85 * A + 0.15 * D);
  std::cout << E(0, 0) << ' ' << E(0, 1) << ' ' << D(0, 1) << '\n';
}
