// Assigns 50 workers to 50 jobs at the least cost, by a primal-dual interior-point method. The linear
// programme is degenerate, and one of its constraints follows from the others, so each step's matrix is
// singular.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;

/// The longest step, up to 1, that keeps v positive.
double step_length(const Vector& v, const Vector& change) {
  return 1 / std::max(1.0, max(divide(-change, 0.99 * v)).value());
}

int main() {
  constexpr la::Index n = 50;
  const Sparse ones = sparse(la::Matrix<double>(1, n, std::vector<double>(n, 1)));
  const Sparse A = la::block_matrix<2, 1>(kron(Sparse::identity(n), ones), kron(ones, Sparse::identity(n)));
  const Vector b(2 * n, 1);
  const Vector places = la::linspace<double>(0, n - 1, n);
  const Vector c = 1 + pow(transpose(A) * concat(places, -places), 2);

  Vector x(n * n, 1);
  Vector s(n * n, 1);
  Vector y(2 * n);
  auto C = solver(A * transpose(A), la::cholesky({.regularize = true}));
  const auto [positive, negative, zero] = C.inertia();
  std::cout << "Of " << positive + negative + zero << " constraints, " << zero << " is redundant.\n";

  while (dot(x, s) > 1e-10) {
    const Vector d = divide(x, s);
    const Vector dual_residual = c - transpose(A) * y - s;
    const Vector centring = 0.1 * dot(x, s) / (n * n) * pow(s, -1) - x;
    C.update(A * diagonal_matrix(d) * transpose(A));
    const Vector dy = solve(C, b - A * (x + centring - hadamard(d, dual_residual)));
    const Vector ds = dual_residual - transpose(A) * dy;
    const Vector dx = centring - hadamard(d, ds);
    const double dual_step = step_length(s, ds);
    x += step_length(x, dx) * dx;
    y += dual_step * dy;
    s += dual_step * ds;
  }
  std::cout << "The least cost is " << dot(c, x).value() << ".\n";
}
