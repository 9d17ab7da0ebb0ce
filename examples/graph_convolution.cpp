// One layer of a graph convolutional network: features are averaged over neighbours, mixed and rectified.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  // The path 0 - 1 - 2, with a loop added at each node.
  const auto edges = la::SparseMatrix<float>::from_triplets(3, 3, {0, 1}, {1, 2}, {1, 1});
  la::SparseMatrix<float> A = edges + transpose(edges) + la::SparseMatrix<float>::identity(3);

  // Entry (i, j) becomes 1 / sqrt(degree i * degree j). The outer product is computed only where A has
  // entries.
  const la::Vector<float> scale = pow(row_sums(A), -0.5);
  A = hadamard(A, scale * transpose(scale));

  const la::Matrix<float> H{{1, 0, 0, 2}, {0, 1, 0, 2}, {0, 0, 1, 2}};
  const la::Matrix<float> W{{2, -1}, {0, -1}, {0, -1}, {0, 0}};
  const la::Matrix<float> next = maximum(A * H * W, 0);

  // W is narrower than H, so H * W comes first.
  std::cout << explain(next, maximum(A * H * W, 0));
  std::cout.precision(4);
  for (const float value : next.to_host()) std::cout << value << ' ';
  std::cout << '\n';
}
