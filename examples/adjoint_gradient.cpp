// A pollutant drifts along a river and decays. How does its mean level depend on the decay rate of each
// stretch? One transposed solve, with the same factors, gives all of those derivatives.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;

int main() {
  constexpr la::Index n = 200;
  const Sparse shift = Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const Sparse transport = 3 * Sparse::identity(n) - shift - 2 * transpose(shift);
  const Vector decay(n, 0.01);
  const Vector spill(n, 1);
  const Vector gauge(n, 1.0 / n);

  const auto S = solver(transport + diagonal_matrix(decay), la::lu());
  const Vector level = solve(S, spill);
  const Vector influence = solve(transpose(S), gauge);
  const Vector gradient = -hadamard(influence, level);

  constexpr double step = 1e-8;
  const Vector changed = solve(transport + diagonal_matrix(decay + step), spill);
  std::cout << "The derivatives add up to " << sum(gradient) << ", and a finite difference gives "
            << dot(gauge, changed - level).value() / step << '\n';
}
