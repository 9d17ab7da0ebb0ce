// The stiffest half of a beam, from half of the material (Sigmund, 2001): penalised densities, filtered
// sensitivities, and the optimality criterion.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Vector = la::Vector<double>;
using Matrix = la::Matrix<double>;
using Sparse = la::SparseMatrix<double>;

constexpr la::Index nx = 60;
constexpr la::Index ny = 20;
constexpr double volume = 0.5;
constexpr double radius = 1.5;
constexpr double poisson = 0.3;
constexpr double void_stiffness = 1e-9;

/// A bilinear square in plane stress, from the integrals of its shape functions along one side.
Matrix element_stiffness() {
  const Matrix values{{1.0 / 3, 1.0 / 6}, {1.0 / 6, 1.0 / 3}};
  const Matrix slopes{{1, -1}, {-1, 1}};
  const Matrix mixed{{-0.5, -0.5}, {0.5, 0.5}};
  const double shear = (1 - poisson) / 2;
  const Matrix cross = kron(mixed, transpose(mixed), Matrix{{0, poisson}, {shear, 0}});
  return (kron(slopes, values, Matrix{{1, 0}, {0, shear}}) +
          kron(values, slopes, Matrix{{shear, 0}, {0, 1}}) + cross + transpose(cross)) /
         (1 - poisson * poisson);
}

/// Each element's mean over those within the radius, where the nearer count more.
Sparse cone_filter() {
  Sparse H(nx * ny, nx * ny);
  const auto reach = static_cast<la::Index>(radius);
  for (la::Index i = -reach; i <= reach; ++i) {
    for (la::Index j = -reach; j <= reach; ++j) {
      const double weight = std::max(0.0, radius - std::hypot(i, j));
      H += kron(Sparse::from_diagonals(nx, nx, {i}, {weight}), Sparse::from_diagonals(ny, ny, {j}, {1.0}));
    }
  }
  return diagonal_matrix(divide(1, row_sums(H))) * H;
}

int main() {
  // The nodes are numbered up each column, and have two unknowns each.
  constexpr la::Index column = 2 * (ny + 1);
  constexpr la::Index size = column * (nx + 1);
  const Vector corners = flatten(repeat_cols(la::linspace<double>(0, column * (nx - 1), nx), ny) +
                                 repeat_rows(la::linspace<double>(0, 2 * (ny - 1), ny), nx));
  const Matrix dofs = repeat_cols(corners, 8) +
                      repeat_rows(Vector{0, 1, 2, 3, column, column + 1, column + 2, column + 3}, nx * ny);
  const Matrix ones = transpose(Vector(8, 1.0));
  const la::Assembler<double> assemble(size, size, to_indices(flatten(kron(dofs, ones))),
                                       to_indices(flatten(kron(ones, dofs))));
  const Matrix element = element_stiffness();
  const Sparse filter = cone_filter();

  // The left side is the beam's middle, where the load presses on the top. The far end rests on a roller.
  const la::Indices free = complement(concat(la::range(0, column, 2), la::Indices{size - column + 1}), size);
  Vector f(size);
  f.set(column - 1, -1);

  Vector x(nx * ny, volume);
  double compliance = 0;
  for (double change = 1; change > 0.01;) {
    const auto [value, by_x] = la::value_and_gradient(
        [&] {
          const Sparse K = assemble(kron(void_stiffness + pow(x, 3), flatten(element)));
          return dot(f(free), solve(K(free, free), f(free)));
        },
        x);
    compliance = value;
    const Vector gain = divide(filter * hadamard(x, -by_x), maximum(x, 1e-3));
    Vector next;
    for (double low = 0, high = 1e9; high - low > 1e-3 * (high + low);) {
      const double price = (low + high) / 2;
      next = clamp(hadamard(x, sqrt(maximum(gain, 0) / price)), maximum(x - 0.2, 0), minimum(x + 0.2, 1));
      (mean(next) > volume ? low : high) = price;
    }
    change = max(abs(next - x));
    x = next;
  }
  std::cout << spy(sparse(transpose(reshape(x > 0.5, nx, ny))(la::range(ny - 1, -1, -1), la::all)))
            << "The compliance is " << compliance << ".\n";
}
