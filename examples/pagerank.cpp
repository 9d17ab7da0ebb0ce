// PageRank by power iteration. The loop body is captured once, and replayed without waiting for the device.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr la::Index pages = 5;
  constexpr double damping = 0.85;
  // Entry (i, j) is a link from page i to page j. Page 4 has none.
  const auto links = la::SparseMatrix<double>::from_triplets(pages, pages, {0, 0, 1, 2, 3, 3},
                                                             {1, 2, 2, 0, 2, 4}, {1, 1, 1, 1, 1, 1});
  links.optimize();

  const la::Vector<double> degree = row_sums(links);
  const la::Vector<double> share = where(degree > 0, divide(1, degree), 0);
  const la::Vector<double> dangling = degree == 0;
  la::Vector<double> rank(pages, 1.0 / pages);
  la::Vector<double> next(pages);
  la::Scalar<double> change;

  const auto iterate = [&] {
    const la::Scalar<double> spread = (1 - damping + damping * dot(dangling, rank)) / pages;
    next = damping * transpose(links) * hadamard(share, rank) + spread;
    change = norm(next - rank, la::Norm::one);
    rank = next;
  };
  iterate();  // The first use builds the transpose, which a capture can't.
  const la::Graph iteration = la::capture(iterate);
  while (change > 1e-12) {
    for (int i = 0; i < 10; ++i) iteration.replay();
  }

  std::cout.precision(4);
  for (const double value : rank.to_host()) std::cout << value << ' ';
  std::cout << '\n';
}
