// A few large Galerkin systems at once: -u'' + (1 + x) u = f on (0, pi), in sine bases of three sizes.
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numbers>

namespace la = lacuna;

namespace {

/// The form on sin(i x) and sin(j x), divided by pi / 2.
double form(double i, double j) {
  using std::numbers::pi;
  if (i == j) return i * i + 1 + pi / 2;
  return std::fmod(i + j, 2) == 0 ? 0 : -8 * i * j / (pi * (i * i - j * j) * (i * i - j * j));
}

}  // namespace

int main() {
  const std::vector<la::Index> sizes{150, 300, 600};
  std::vector<double> values;
  std::vector<double> loads;  // Two for each row: f = sin(x) and f = sin(2 x).
  for (const la::Index n : sizes) {
    for (int i = 1; i <= n; ++i) {
      for (int j = 1; j <= n; ++j) values.push_back(form(i, j));
      loads.insert(loads.end(), {i == 1 ? 1.0 : 0.0, i == 2 ? 1.0 : 0.0});
    }
  }
  const auto Ls = la::Blocks<double>::from_sizes(sizes, values);
  const la::Matrix<double> F(Ls.rows(), 2, loads);

  const auto factors = solver(blockdiag(Ls));
  const la::Matrix<double> U = solve(factors, F);

  std::cout << explain(U, solve(blockdiag(Ls), F));
  std::cout << "residual " << norm(F - blockdiag(Ls) * U) << "\nleading coefficients " << U(0, 0) << ' '
            << U(150, 0) << ' ' << U(450, 0) << '\n';
}
