// Smooths 32 signals on a grid, on the CPU even if there is a GPU. OMP_NUM_THREADS changes no digit.
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  const la::ContextScope scope(la::Context::cpu());
  constexpr la::Index side = 200;
  const Sparse I = Sparse::identity(side);
  const Sparse shift = Sparse::identity(side + 1)(la::range(1, side + 1), la::range(0, side));
  const Sparse line = 2 * I - shift - transpose(shift);
  const Sparse A = kron(line, I) + kron(I, line);

  la::Matrix<double> X(A.rows(), 32);
  X.fill(1);
  for (int step = 0; step < 10; ++step) X = X - 0.125 * A * X;
  const la::Vector<double> u = solve(A, la::Vector<double>(A.rows(), 1.0));
  std::cout << std::setprecision(7) << "The signals' mean is " << mean(X) << ", and the peak is " << max(u)
            << ".\n";
}
