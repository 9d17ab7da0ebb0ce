// The program of docs/tutorial.md, and the other pages' snippets: heat on a square plate with a warm edge.
#include <filesystem>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main(int argc, char** argv) {
  const std::filesystem::path folder = argc > 1 ? argv[1] : ".";

  constexpr la::Index n = 31;
  la::Triplets<double> t;
  for (la::Index i = 0; i + 1 < n; ++i) {
    t.rows.insert(t.rows.end(), {i, i, i + 1, i + 1});
    t.cols.insert(t.cols.end(), {i, i + 1, i, i + 1});
    t.values.insert(t.values.end(), {1, -1, -1, 1});
  }
  const Sparse line = Sparse::from_triplets(n, n, t.rows, t.cols, t.values);  // Duplicates add up.
  const Sparse I = Sparse::identity(n);
  const Sparse K = kron(line, I) + kron(I, line);
  std::cout << spy(K, 16);

  const la::Indices inside = find(diagonal(K) == 4);
  const la::Indices edge = complement(inside, n * n);
  la::Vector<double> u(n * n);
  u(la::range(0, n)) += 100;
  const Sparse A = K(inside, inside);
  const la::Vector<double> b = -K(inside, edge) * u(edge);

  la::Vector<double> x = solve(A, b);
  u(inside) = x;
  std::cout << "The centre is at " << u(n * n / 2) << '\n';

  la::Vector<double> r = b - A * x;
  std::cout << explain(r, b - A * x);

  const auto S = solver(A, la::cg({.rtol = 1e-10}), la::jacobi());
  x = solve(S, 2 * b);
  std::cout << S.report().iterations << " iterations\n";

  const auto product = la::linear_operator<double>(A.rows(), [&](const auto& v) { return A * v + v; });
  x = solve(solver(product, la::gmres(), inverse(S)), b);

  write(folder / "plate.mtx.gz", A);
  const Sparse again = la::read_sparse<double>(folder / "plate.mtx.gz");
  std::cout << "The file differs by " << norm(A - again) << '\n';

  const la::ContextScope scope(la::Context::cpu());
  const la::Vector<double> on_host(u.to_host());
  std::cout << on_host << '\n';
}
