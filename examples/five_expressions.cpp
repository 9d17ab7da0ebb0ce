// The five kinds of expression, on a matrix small enough to check by eye.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  // [1 0 2; 0 3 0; 4 0 5]
  const auto A =
      la::SparseMatrix<double>::from_triplets(3, 3, {0, 0, 1, 2, 2}, {0, 2, 1, 0, 2}, {1, 2, 3, 4, 5});
  const la::Vector<double> x{1, 2, 3};
  const la::Vector<double> b{8, 8, 20};
  const la::Matrix<double> D(3, 3, std::vector<double>(9, 1.0));
  la::Matrix<double> C = D;
  const la::Blocks<double> Ls(3, 1, {1, 2, 4});

  const la::Vector<double> r = b - A * x;
  C = 2 * A * D + 0.5 * C;
  const la::Matrix<double> E = A + D;
  const la::SparseMatrix<double> S = A({2, 0}, la::all);
  const la::Vector<double> h = solve(blockdiag(Ls), r);

  std::cout << explain(r, b - A * x);
  std::cout << "r(1) = " << r(1) << ", C(0, 0) = " << C(0, 0) << ", E(2, 2) = " << E(2, 2)
            << ", S(0, 0) = " << S(0, 0) << ", h(2) = " << h(2) << '\n';
}
