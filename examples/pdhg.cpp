// The cheapest way to send a unit of flow across a grid, by the primal-dual hybrid gradient method.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;

int main() {
  // Each column of A is an edge that leads right or down, and each row is a node.
  constexpr la::Index side = 8;
  const Sparse I = Sparse::identity(side);
  const Sparse line = I(la::all, la::range(0, side - 1)) - I(la::all, la::range(1, side));
  const Sparse A = la::block_matrix<1, 2>(kron(I, line), kron(line, I));
  const Vector c(A.cols(), 1);
  Vector b(A.rows());
  b.set(0, 1);
  b.set(A.rows() - 1, -1);

  const double t = 0.3;
  Vector x(A.cols()), y(A.rows());
  const auto step = [&] {
    const Vector z = clamp(x - t * (c - transpose(A) * y), 0, 1);
    const Vector ahead = 2 * z - x;
    y += t * (b - A * ahead);
    x = z;
  };
  const la::Loop done = la::iterate({.max_iterations = 1000}, [&] {
    la::iterate({.max_iterations = 50}, step);
    return norm(b - A * x) < 1e-6 && abs(dot(c, x) - dot(b, y)) < 1e-6;
  });
  if (!done.converged()) return 1;
  std::cout << "The flow costs " << dot(c, x) << ", after " << 50 * done.iterations() << " steps.\n";
  std::cout << la::explain(step);
}
