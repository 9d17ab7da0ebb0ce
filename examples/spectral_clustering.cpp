// Separates two rings of points by an eigenvector of their graph, and draws them in clusters.svg.
#include <fstream>
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numbers>

namespace la = lacuna;

int main() {
  constexpr la::Index n = 600;
  const la::Vector<double> is_outer = la::random_uniform<double>(n, 1) < 0.6;
  const la::Vector<double> radius = 1 + is_outer + 0.06 * la::random_normal<double>(n, 2);
  const auto angle = la::linspace<double>(0, 2 * std::numbers::pi, n);
  const la::Vector<double> x = hadamard(radius, cos(angle));
  const la::Vector<double> y = hadamard(radius, sin(angle));

  const auto squared_gaps = [](const la::Vector<double>& v) {
    return pow(repeat_rows(v, n) - repeat_cols(v, n), 2);
  };
  const la::SparseMatrix<double> W = prune(sparse(exp(-12 * (squared_gaps(x) + squared_gaps(y)))), 1e-6);
  const auto [values, vectors, report] =
      eigsh(diagonal_matrix(row_sums(W)) - W, 2, {.which = la::Which::smallest});
  const la::Vector<double> cluster = vectors.col(1) > 0;

  std::ofstream picture("clusters.svg");
  picture << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-2.5 -2.5 5 5'>\n";
  const std::vector<double> xs = x.to_host();
  const std::vector<double> ys = y.to_host();
  const std::vector<double> clusters = cluster.to_host();
  for (std::size_t i = 0; i < xs.size(); ++i)
    picture << "<circle cx='" << xs[i] << "' cy='" << ys[i] << "' r='0.03' fill='"
            << (clusters[i] > 0 ? "teal" : "orange") << "'/>\n";
  picture << "</svg>\n" << std::flush;
  std::cout << std::min(count(cluster != is_outer), count(cluster == is_outer)) << " of " << n
            << " points are in the wrong ring.\n";
  return picture ? 0 : 1;
}
