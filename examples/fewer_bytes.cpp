// Products that read less: a table for a stencil's rows, and a better order for a mesh that was numbered at
// random.
#include <algorithm>
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numeric>
#include <random>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index side = 300;
  const Sparse I = Sparse::identity(side);
  const Sparse shift = Sparse::identity(side + 1)(la::range(1, side + 1), la::range(0, side));
  const Sparse line = 2 * I - shift - transpose(shift);
  Sparse grid = kron(line, I) + kron(I, line);
  const la::Vector<double> x(grid.rows(), 1.0);
  la::Vector<double> y;

  grid.set_format(la::Format::row_table);  // After some products, it would be chosen unasked.
  y = grid * x;
  std::cout << "The rows add up to " << sum(y)
            << (grid.format() == la::Format::row_table ? ", from a table.\n" : ".\n");

  std::vector<la::Index> places(grid.rows());
  std::iota(places.begin(), places.end(), 0);
  std::shuffle(places.begin(), places.end(), std::mt19937(std::random_device()()));
  const Sparse A = grid(places, places);

  const la::Indices p = locality_order(A);
  const Sparse B = A(p, p);
  const la::Vector<double> u = x(p);  // Permute once, work with B, and permute back at the end.
  y(p) = B * u;
  std::cout << "In the new order the product differs by " << norm(y - A * x) << ".\n";
}
