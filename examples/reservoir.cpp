// Newton's method for one implicit step of a waterflood along a row of cells. Each cell has a pressure and a
// water saturation, and balances of all fluid and of water. Water moves at the speed of the whole flow.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;
using Vector = la::Vector<double>;

int main() {
  constexpr la::Index n = 2000;
  // Row k of `drop` is the pressure of cell k less the next one's, and the last cell drains to a pressure of
  // 0.
  const Sparse one = Sparse::identity(n);
  const Sparse drop = one - Sparse::identity(n + 1)(la::range(1, n + 1), la::range(0, n));
  const Sparse outflow = transpose(drop);
  const Sparse pressures = Sparse::identity(2 * n)(la::range(0, 2 * n, 2), la::all);
  const Sparse waters = Sparse::identity(2 * n)(la::range(1, 2 * n, 2), la::all);
  Vector injection(n);
  injection(la::range(0, 1)).fill(3);

  Vector x(2 * n), residual;
  Sparse J;
  const auto linearise = [&] {
    const Vector s = waters * x, slope = drop * (pressures * x);
    const Vector mobility = 1 + s;
    const Vector flow = hadamard(mobility, slope);
    residual = transpose(pressures) * (outflow * flow - injection) +
               transpose(waters) * (s + outflow * hadamard(s, flow) - injection);
    const Sparse of_flow = diagonal_matrix(mobility) * drop * pressures + diagonal_matrix(slope) * waters;
    const Sparse of_water = diagonal_matrix(s) * of_flow + diagonal_matrix(flow) * waters;
    J = transpose(pressures) * outflow * of_flow + transpose(waters) * (waters + outflow * of_water);
  };

  linearise();
  auto R = solver(J, la::fgmres(), la::cpr({.block_size = 2}));
  for (int step = 0; step < 20 && norm(residual) > 1e-7; ++step) {
    x -= solve(R, residual);
    x += transpose(waters) * (clamp(waters * x, 0.0, 1.0) - waters * x);  // A saturation is a share.
    linearise();
    R.update(J);
  }
  const Vector s = waters * x;
  std::cout << "The cells hold " << sum(s) << " of water, and the first is " << s(0) << " full.\n";
}
