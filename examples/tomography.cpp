// Recovers a picture from its sums along parallel rays, by least squares.
#include <iostream>
#include <lacuna/lacuna.hpp>
#include <numbers>

namespace la = lacuna;

int main() {
  constexpr la::Index side = 16;
  constexpr la::Index views = 36;
  constexpr la::Index rays = 2 * side;
  const auto line = la::linspace<double>(-1, 1, side);
  const la::Vector<double> x = flatten(repeat_rows(line, side));
  const la::Vector<double> y = flatten(repeat_cols(line, side));
  const la::Vector<double> picture = (pow(x - 0.2, 2) + pow(y, 2) < 0.4) + (abs(x) + abs(y) < 0.3);

  // Each view adds each pixel to the ray that is nearest to its centre.
  la::SparseMatrix<double> A(0, side * side);
  for (la::Index view = 0; view < views; ++view) {
    const double angle = std::numbers::pi * static_cast<double>(view) / views;
    const la::Indices ray = to_indices(floor((std::cos(angle) * x + std::sin(angle) * y + 1.5) * rays / 3));
    A = concat(A, la::SparseMatrix<double>::identity(rays)(la::all, ray));
  }
  const la::Vector<double> measured = A * picture + 0.01 * la::random_normal<double>(A.rows(), 1);

  const la::Vector<double> recovered = least_squares(A, measured, {.damp = 0.01});
  const auto [U, s, V, report] = svds(A, 1);

  std::cout << count(round(recovered) == picture) << " of " << side * side
            << " pixels are right. The matrix's norm is " << s(0) << ".\n";
}
