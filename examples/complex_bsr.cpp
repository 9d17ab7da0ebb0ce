// A complex matrix in BSR form, times a dense matrix, with the result transposed.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using namespace std::complex_literals;
using Complex = std::complex<double>;

int main() {
  // Two 2 x 2 blocks, at block positions (0, 1) and (1, 0): [0 0 1 i; 0 0 -i 1; 2 0 0 0; 0 2i 0 0].
  const std::vector<Complex> blocks{1, 1i, -1i, 1, 2, 0, 0, 2i};
  const auto A =
      la::SparseMatrix<Complex>::from_bsr(4, 4, 2, {0, 1, 2}, {1, 0}, blocks, la::Layout::row_major);
  const la::Matrix<Complex> B(4, 2, {1, 2, 3, 4, 1i, 1i, 1i, 1i}, la::Layout::col_major);
  la::Matrix<Complex> C = la::Matrix<Complex>(2, 4) + 1;

  C = 2i * transpose(A * B) + 0.5 * C;

  for (const Complex value : C.row(0).to_host()) std::cout << value << ' ';
  std::cout << '\n';
}
