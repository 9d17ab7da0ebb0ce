// Imposes boundary values by rewriting rows of the matrix in place.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index n = 101;
  constexpr double h = 1.0 / (n - 1);
  // -u'' = 2 with u(0) = 0 and u(1) = 1, whose solution is 2x - x^2.
  const la::SparseMatrix<double> above = diagonal_matrix(la::Vector<double>(n - 1, 1), 1);
  la::SparseMatrix<double> K = -(above + transpose(above));
  K.set_diagonal(2);
  la::Vector<double> f(n, 2 * h * h);

  const la::Indices fixed{0, n - 1};
  K(fixed, la::all) = 0;
  K(fixed, fixed) = la::SparseMatrix<double>::identity(fixed.size());
  f(fixed) = la::Vector<double>{0, 1};
  const la::Vector<double> u = solve(K, f);

  const auto x = la::linspace<double>(0, 1, n);
  const bool is_right = norm(u - hadamard(x, 2 - x), la::Norm::inf) < 1e-8;
  std::cout << "u(0.5) = " << u(n / 2)
            << (is_right ? ", and every value is right.\n" : ", but some value is wrong.\n");
}
