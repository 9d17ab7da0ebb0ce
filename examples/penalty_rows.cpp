// A rod whose ends are held at 1 and 10 by penalties, as finite-element codes do it. The rows' sizes differ
// by 1e30.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index n = 10;
  // The differences between neighbours, as an operator with n - 1 rows and n columns.
  const Sparse E =
      Sparse::identity(n)(la::range(1, n), la::all) - Sparse::identity(n)(la::range(0, n - 1), la::all);
  const auto G = la::linear_operator<double>(
      n - 1, n, [&](const auto& v) { return E * v; }, [&](const auto& w) { return transpose(E) * w; });

  const la::Vector<double> penalty{1e30, 0, 0, 0, 0, 0, 0, 0, 0, 1e30};
  const la::Vector<double> held{1, 0, 0, 0, 0, 0, 0, 0, 0, 10};
  const Sparse A = transpose(E) * E + diagonal_matrix(penalty);
  const la::Vector<double> u = solve(solver(A, la::cg(), la::jacobi()), hadamard(penalty, held));

  std::cout << "u(4) = " << u(4) << ", and the ends carry " << max(adjoint(G) * (G * u)) << '\n';
}
