// Newton's method for Bratu's problem, -laplacian(u) = 6 * exp(u) on a square. Each step's matrix has new
// values in the same pattern, so the solver keeps most of its set-up.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index n = 127;
  constexpr double h = 1.0 / (n + 1);
  const Sparse I = Sparse::identity(n);
  const Sparse shift = Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const Sparse line = (2 * I - shift - transpose(shift)) / (h * h);
  const Sparse L = kron(line, I) + kron(I, line);
  la::Vector<double> u(n * n);

  Sparse J = L - diagonal_matrix(6 * exp(u));
  auto S = solver(J, la::cg(), la::amg());
  for (int step = 0; step < 5; ++step) {
    u -= solve(S, L * u - 6 * exp(u));
    J = L - diagonal_matrix(6 * exp(u));
    S.update(J);
  }

  std::cout << "The peak is " << max(u) << '\n';
}
