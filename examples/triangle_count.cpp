// Counts a graph's triangles. The product is computed only where the graph has an edge.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index side = 100;
  // A grid of 99 x 99 squares, each cut in two by a diagonal.
  const la::SparseMatrix<double> next = diagonal_matrix(la::Vector<double>(side - 1, 1), 1);
  const auto same = la::SparseMatrix<double>::identity(side);
  const la::SparseMatrix<double> forwards = kron(same, next) + kron(next, same) + kron(next, next);
  const la::SparseMatrix<double> A = forwards + transpose(forwards);

  const double triangles = sum(hadamard(A, A * A)) / 6;
  const la::Vector<double> at_node = row_sums(hadamard(A, A * A)) / 2;

  std::cout << "There are " << triangles << " triangles for " << (side - 1) * (side - 1)
            << " squares, and at most " << max(at_node) << " at a node.\n";
}
