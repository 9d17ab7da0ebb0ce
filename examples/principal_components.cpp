// Principal components of a count matrix, as in single-cell biology. The centred matrix is dense, and is
// never formed.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Vector = la::Vector<double>;
using Sparse = la::SparseMatrix<double>;

constexpr la::Index cells = 3000;
constexpr la::Index genes = 2000;

/// Each of three types of cell draws a quarter of its reads from a hundred genes of its own.
Sparse simulated_counts(const Vector& type) {
  constexpr la::Index reads = 200 * cells;
  const la::Indices cell = to_indices(floor(cells * la::random_uniform<double>(reads, 1)));
  const Vector draw = la::random_uniform<double>(reads, 2);
  const Vector gene =
      floor(where(la::random_uniform<double>(reads, 3) < 0.25, 100 * (type(cell) + draw), genes * draw));
  return Sparse::from_triplets(cells, genes, cell, to_indices(gene), Vector(reads, 1.0));
}

int main() {
  const Vector type = mod(la::linspace<double>(0, cells - 1, cells), 3);
  const Sparse counts = simulated_counts(type);

  const Sparse X = log1p(diagonal_matrix(divide(1e4, row_sums(counts))) * counts);
  const Vector means = col_means(X);
  const auto centred = X - repeat_rows(means, cells);
  const auto [U, s, V, report] = svds(centred, 2);
  const la::Matrix scores = centred * V;

  const double total = dot(X, X) - cells * dot(means, means);
  const Sparse members = Sparse::identity(3)(to_indices(type), la::all);
  const la::Matrix centres = diagonal_matrix(divide(1, col_sums(members))) * transpose(members) * scores;
  const la::Indices nearest = row_argmax(scores * transpose(centres));
  std::cout << "Two components explain " << 100 * dot(s, s) / total << "% of the variance, and place "
            << count(la::cast<double>(nearest) == type) << " of " << cells << " cells with their own type.\n";
}
