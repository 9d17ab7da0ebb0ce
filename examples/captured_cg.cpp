// One iteration of conjugate gradients as a graph, whose statements are fused into three kernels.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index n = 200;
  const Sparse shift = Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const Sparse A = 3 * Sparse::identity(n) - shift - transpose(shift);
  const la::Vector<double> b = A * la::Vector<double>(n, 1);
  la::Vector<double> x(n), r = b, p = b, q(n);
  la::Scalar<double> rho = dot(r, r);

  A.optimize();
  const la::Graph iteration = la::capture([&] {
    q = A * p;
    const la::Scalar<double> alpha = rho / dot(p, q);
    x += alpha * p;
    r -= alpha * q;
    const la::Scalar<double> before = std::exchange(rho, dot(r, r));
    p = r + rho / before * p;
  });
  while (rho.value() > 1e-20) iteration.replay();
  std::cout << "The solution adds up to " << sum(x) << ".\n";
}
