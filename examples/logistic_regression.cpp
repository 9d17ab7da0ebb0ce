// Logistic regression on sparse features, by gradient descent.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index samples = 4000;
  constexpr la::Index features = 20;
  // Each sample has one feature, so the best weight of each is known: the log-odds among its samples.
  const la::Indices feature = to_indices(floor(features * la::random_uniform<double>(samples, 1)));
  const la::SparseMatrix<double> X = la::SparseMatrix<double>::identity(features)(feature, la::all);
  const la::Vector<double> y =
      la::random_uniform<double>(samples, 2) < X * la::linspace<double>(0.2, 0.8, features);

  const la::Vector<double> step = divide(4, pow(col_norms(X), 2));
  la::Vector<double> w(features);
  for (int round = 0; round < 100; ++round) {
    const auto predicted = divide(1, 1 + exp(-(X * w)));
    w -= hadamard(step, transpose(X) * (predicted - y));
  }

  const la::Vector<double> known = log(divide(transpose(X) * y, transpose(X) * (1 - y)));
  std::cout << count(abs(w - known) < 1e-9) << " of " << features << " weights are right.\n";
}
