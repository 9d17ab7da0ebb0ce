// Sound in a square room whose walls absorb it, at several frequencies. Each frequency gives new values in
// the same pattern, so the pattern is analysed once.
#include <complex>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Complex = std::complex<double>;
using Sparse = la::SparseMatrix<Complex>;

int main() {
  constexpr la::Index n = 101;
  constexpr double h = 1.0 / (n - 1);
  const Sparse I = Sparse::identity(n);
  const Sparse slope = (I(la::range(1, n), la::all) - I(la::range(0, n - 1), la::all)) / h;
  const Sparse line = transpose(slope) * slope;
  const Sparse ends = 2 * I - h * h * diagonal_matrix(diagonal(line));
  const Sparse K = kron(line, I) + kron(I, line);
  const Sparse M = Sparse::identity(n * n);
  const Sparse walls = Complex(0, 1 / h) * (kron(ends, I) + kron(I, ends));
  std::vector<Complex> loudspeaker(n * n);
  loudspeaker[n * n / 2] = 1 / (h * h);
  const la::Vector<Complex> source(loudspeaker);

  auto S = solver(K - 100 * M + 10 * walls, la::ldlt());
  for (const double k : {10, 20, 30, 40}) {
    S.update(K - k * k * M + k * walls);
    const la::Vector<Complex> pressure = solve(S, source);
    std::cout << "At wavenumber " << k << " the corner's amplitude is " << std::abs(pressure(0)) << '\n';
  }
  std::cout << S;
}
