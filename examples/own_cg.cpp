// Conjugate gradients as a user writes them, for any scalar type. The whole loop runs on the device.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

template <la::ScalarType T>
la::Vector<T> conjugate_gradients(const la::SparseMatrix<T>& A, const la::Vector<T>& b, double rtol) {
  la::Vector<T> x(b.size()), r = b, p = b, q;
  la::Scalar<T> rho = dot(r, r);
  const auto goal = rtol * rtol * real(rho);
  la::iterate({.max_iterations = 1000}, [&] {
    q = A * p;
    const la::Scalar<T> alpha = rho / dot(p, q);
    x += alpha * p;
    r -= alpha * q;
    const la::Scalar<T> before = std::exchange(rho, dot(r, r));
    p = r + rho / before * p;
    return real(rho) <= goal;
  });
  return x;
}

template <la::ScalarType T>
void run() {
  constexpr la::Index n = 200;
  const la::SparseMatrix<T> shift =
      la::SparseMatrix<T>::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const la::SparseMatrix<T> A = 3 * la::SparseMatrix<T>::identity(n) - shift - transpose(shift);
  std::cout << real(sum(conjugate_gradients<T>(A, A * la::Vector<T>(n, 1), 1e-6))) << ' ';
}

int main() {
  run<float>();
  run<std::complex<double>>();
  std::cout << '\n';
}
