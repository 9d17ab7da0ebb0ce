// Stokes flow in a box whose lid slides, on a staggered grid: first with the built-in preconditioner for
// saddle points, and then for a thicker fluid with one that is put together from blocks.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

namespace {

/// Row k is the value at k less that at k - 1, where those beyond the ends are 0.
Sparse differences(la::Index size) {
  const Sparse one = Sparse::identity(size + 2);
  const auto inside = la::range(1, size + 1);
  return one(la::range(1, size + 2), inside) - one(la::range(0, size + 1), inside);
}

}  // namespace

int main() {
  constexpr la::Index n = 48;
  const Sparse cells = Sparse::identity(n);
  const Sparse faces = Sparse::identity(n - 1);
  const Sparse step = differences(n - 1);
  const Sparse along = transpose(step) * step;
  const Sparse across = transpose(differences(n)) * differences(n);
  const Sparse K =
      blockdiag(kron(along, cells) + kron(faces, across), kron(across, faces) + kron(cells, along));
  // The first pressure is left out, since only differences of pressure matter.
  const Sparse divergence = la::block_matrix<1, 2>(kron(step, cells), kron(cells, step));
  const Sparse B = divergence(la::range(1, n * n), la::all);
  std::vector<double> lid(static_cast<std::size_t>(K.rows() + B.rows()));
  for (la::Index face = 0; face < n - 1; ++face) lid[face * n + n - 1] = 1;
  const la::Vector<double> b(lid);

  const Sparse A = la::block_matrix<2, 2>(K, transpose(B), B, 0);
  const auto S = solver(A, la::fgmres(), la::saddle_point());
  const la::Vector<double> x = solve(S, b);

  std::cout << S.report() << "The fastest flow is " << max(x(la::range(0, K.rows()))) << '\n';

  const auto M = preconditioner(K, la::amg());
  auto own = solver(A, la::minres(), blockdiag(M, Sparse::identity(B.rows())));
  const Sparse thicker = 2 * K;
  M.update(thicker);
  own.update(la::block_matrix<2, 2>(thicker, transpose(B), B, 0));
  const la::Vector<double> y = solve(own, b);
  std::cout << "The same force gives the thicker fluid " << max(y(la::range(0, K.rows()))) << '\n';
}
