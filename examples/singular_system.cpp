// Four ways to solve with the matrix of a free body, whose answers differ by a constant.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Vector = la::Vector<double>;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index n = 100;
  const Sparse steps = Sparse::from_diagonals(n - 1, n, {0, 1}, {-1, 1});
  const Sparse A = transpose(steps) * steps;
  Vector b(n);
  b(la::range(0, 1)) = -1;
  b(la::range(n - 1, n)) = 1;

  Vector pinned(n);
  const auto rest = la::range(1, n);
  pinned(rest) = solve(A(rest, rest), b(rest));

  Vector iterated = solve(solver(A, la::cg(), la::amg()), b - mean(b));
  iterated -= mean(iterated);

  const Vector factored = solve(solver(A, la::ldlt({.regularize = true})), b);

  const Vector shortest = least_squares(A, b);

  for (const Vector& x : {pinned, iterated, factored, shortest}) std::cout << x(n - 1) - x(0) << ' ';
  std::cout << "are the differences between the ends, and the shortest starts at " << shortest(0) << ".\n";
}
