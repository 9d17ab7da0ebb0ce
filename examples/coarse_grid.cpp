// The Galerkin product of multigrid: a fine operator, restricted to a coarse grid.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  // The second difference on a line of 7 points, and linear interpolation from 3 of them.
  const Sparse I = Sparse::identity(7);
  const Sparse shift = Sparse::identity(8)(la::range(1, 8), la::range(0, 7));
  const Sparse line = 2 * I - shift - transpose(shift);
  const Sparse hat = (I + 0.5 * shift + 0.5 * transpose(shift))(la::all, la::range(1, 7, 2));

  Sparse A = kron(line, I) + kron(I, line);
  const Sparse P = kron(hat, hat);
  Sparse coarse = transpose(P) * A * P;

  A *= 2;
  coarse = transpose(P) * A * P;  // The patterns are known, so only values are computed.

  std::cout << explain(coarse, transpose(P) * A * P);
  std::cout << coarse.nnz() << " entries; the centre is " << coarse(4, 4) << '\n';
}
