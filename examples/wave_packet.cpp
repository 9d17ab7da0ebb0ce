// A quantum particle hops along a chain. Its amplitude at the start is the Bessel function J0(2t).
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index sites = 201;
  const la::SparseMatrix<double> hop = diagonal_matrix(la::Vector<double>(sites - 1, 1), 1);
  const la::SparseMatrix<double> H = hop + transpose(hop);
  la::Vector<std::complex<double>> state(sites);
  state.set(sites / 2, 1);

  const std::complex<double> minus_i_t(0, -10);
  state = expm(minus_i_t * H) * state;

  std::cout << "The amplitude is " << state(sites / 2).real() << ", and the norm " << norm(state) << ".\n";
}
