// Implicit steps of the heat equation on a square. The solver is set up once, and each step starts from the
// last.
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numbers>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index n = 63;
  constexpr double h = 1.0 / (n + 1);
  constexpr double dt = 0.005;
  const Sparse I = Sparse::identity(n);
  const Sparse shift = Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const Sparse line = (2 * I - shift - transpose(shift)) / (h * h);
  std::vector<double> sine(n);
  for (la::Index i = 0; i < n; ++i) sine[i] = std::sin(std::numbers::pi * h * static_cast<double>(i + 1));
  la::Vector<double> u = kron(la::Vector<double>(sine), la::Vector<double>(sine));

  const Sparse A = kron(I, I) + dt * (kron(line, I) + kron(I, line));
  const auto S = solver(A, la::cg({.rtol = 1e-10}), la::ic0());
  for (int step = 0; step < 10; ++step) {
    const la::SolveReport report = S.improve(u, u);  // u is both the guess and the right-hand side.
    if (!report.converged()) return 1;
  }

  std::cout << explain(u, solve(S, u)) << "The peak has fallen to " << max(u) << '\n';
}
