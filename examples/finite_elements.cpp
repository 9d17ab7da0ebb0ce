// Linear finite elements for -u'' = 2 on (0, 1), with u(0) = 0 and u(1) = 1. The answer is u = 2x - x^2.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr int elements = 8;
  constexpr int nodes = elements + 1;
  constexpr double h = 1.0 / elements;
  std::vector<int> rows;
  std::vector<int> cols;
  std::vector<double> stiffness;
  std::vector<int> ends;
  for (int e = 0; e < elements; ++e) {
    rows.insert(rows.end(), {e, e, e + 1, e + 1});
    cols.insert(cols.end(), {e, e + 1, e, e + 1});
    stiffness.insert(stiffness.end(), {1 / h, -1 / h, -1 / h, 1 / h});
    ends.insert(ends.end(), {e, e + 1});
  }

  const la::Assembler<double> assemble(nodes, nodes, rows, cols);
  const la::SparseMatrix<double> K = assemble(stiffness);
  la::Vector<double> f(nodes);
  f(ends) += h;  // Repeats add up.

  const la::Indices fixed{0, nodes - 1};
  const la::Indices free = complement(fixed, nodes);
  la::Vector<double> u(nodes);
  u(fixed) = la::Vector<double>{0, 1};
  u(free) = solve(K(free, free), f(free) - K(free, fixed) * u(fixed));

  std::cout << "u(0.25) = " << u(2) << ", u(0.5) = " << u(4) << '\n';
}
