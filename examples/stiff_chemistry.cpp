// Robertson's stiff reactions in many cells at once, each at its own temperature. Each backward Euler step is
// a Newton loop over all cells, which runs on the device.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;
using Matrix = la::Matrix<double>;
using Vector = la::Vector<double>;

int main() {
  const la::Index cells = 500;
  // A -> B, B + B -> B + C and B + C -> A + C. Each has a rate constant, two reactants, and a row of changes.
  const Vector constants{0.04, 3e7, 1e4};
  const Sparse first = Sparse::from_triplets(3, 3, {0, 1, 1}, {0, 1, 2}, {1, 1, 1});
  const Sparse second = Sparse::from_triplets(3, 3, {1, 2}, {1, 2}, {1, 1});
  const Vector has_no_second{1, 0, 0};
  const Sparse changes = sparse(Matrix(3, 3, {-1, 1, 0, 0, -1, 1, 1, -1, 0}));
  const Matrix k = la::linspace<double>(1, 2, cells) * transpose(constants);

  const Sparse identity = Sparse::identity(3);
  Matrix y = repeat_rows(Vector{1, 0, 0}, cells);
  Matrix before = y;
  la::Scalar<double> dt = 0;
  Vector h(3 * cells);
  // A row for each cell, and a column for each reaction.
  const auto a = y * first;
  const auto b = y * second + repeat_rows(has_no_second, cells);
  const auto diagonal = [&](const auto& rows) { return with_values(identity, hadamard(k, rows)); };
  la::SparseBlocks<double> Js =
      transpose(changes) * (diagonal(b) * transpose(first) + diagonal(a) * transpose(second));

  la::BlockStatus status;
  auto S = solver(blockdiag(identity - dt * Js), status);
  for (double t = 0, next = 1e-5; t < 40; t = next, next = std::min(1.05 * next, 40.0)) {
    dt = next - t;
    before = y;
    const la::Loop newton = la::iterate({.max_iterations = 20}, [&] {
      Js = transpose(changes) * (diagonal(b) * transpose(first) + diagonal(a) * transpose(second));
      S.update(blockdiag(identity - dt * Js), status);
      h = solve(S, flatten(y - before - dt * (hadamard(k, hadamard(a, b)) * changes)));
      y -= reshape(h, cells, 3);
      return max(abs(h)) < 1e-12;
    });
    if (!newton.converged() || !status.ok()) return 1;
  }
  std::cout << "At t = 40, the first cell has " << y(0, 0) << " of A left, and the last " << y(cells - 1, 0)
            << ".\n";
}
