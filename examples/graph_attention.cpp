// Attention over the edges of a ring, with features that are stored in bfloat16.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  const la::Index n = 1000;
  const auto A = la::SparseMatrix<float>::from_diagonals(n, n, {1 - n, -1, 1, n - 1}, {1, 1, 1, 1});

  using Features = la::Matrix<la::BFloat16>;
  const Features Q = la::random_normal<la::BFloat16>(n, 64, 1);
  const Features K = la::random_normal<la::BFloat16>(n, 64, 2);
  const Features V = tanh(Q + 0.5 * K);

  const Features Y = row_softmax(hadamard(spones(A), Q * transpose(K)) / 8) * V;

  // Each row's weights add up to 1, so each value's gradient is its share of the 1000 rows.
  const auto [total, by_q, by_v] =
      la::value_and_gradient([&] { return sum(attention(A, Q, K, V, {.heads = 4})); }, Q, V);

  std::cout << "attention() differs by " << norm(Y - Features(attention(A, Q, K, V)))
            << ", and the mean share is " << std::round(100 * mean(by_v).value()) / 100 << ".\n";
}
