// Minimises |K x - b|^2 / 2 with 0 <= x <= 1. In a .cu file, each of the loop's statements is one kernel.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  // [2 1 0; 0 2 1; 0 0 2; 1 0 0]
  const auto K =
      la::SparseMatrix<double>::from_csr(4, 3, {0, 2, 4, 5, 6}, {0, 1, 1, 2, 2, 0}, {2, 1, 2, 1, 2, 1});
  const la::Vector<double> b{-3, 5, 4, -1};
  // This bound on K's largest singular value, squared, gives a safe step. It stays on the device.
  const la::Scalar<double> tau = 1 / (norm(K, la::Norm::one) * norm(K, la::Norm::inf));

  la::Vector<double> x(3);
  la::Vector<double> y(4);
  for (int i = 0; i < 200; ++i) {
    y = K * x - b;
    x = clamp(x - tau * (transpose(K) * y), 0, 1);
  }

  std::cout << explain(x, clamp(x - tau * (transpose(K) * y), 0, 1));
  const auto loss = [] __host__ __device__(double fit, double target) {
    return (fit - target) * (fit - target) / 2;
  };
  std::cout << "x = " << x(0) << ' ' << x(1) << ' ' << x(2) << ", loss " << sum(elementwise(loss, K * x, b))
            << '\n';
}
