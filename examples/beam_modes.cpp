// The lowest vibration modes of a beam that is clamped at one end, with cubic finite elements.
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;
using Sparse = la::SparseMatrix<double>;

int main() {
  constexpr la::Index elements = 40;
  constexpr double h = 1.0 / elements;
  // Each node has a deflection, and a slope times h.
  const la::Matrix<double> bending{{12, 6, -12, 6}, {6, 4, -6, 2}, {-12, -6, 12, -6}, {6, 2, -6, 4}};
  const la::Matrix<double> inertia{
      {156, 22, 54, -13}, {22, 4, 13, -3}, {54, 13, 156, -22}, {-13, -3, -22, 4}};
  const auto first = la::linspace<double>(0, 2 * (elements - 1), elements);
  const la::Indices unknowns = to_indices(
      round(flatten(repeat_cols(first, 4) + repeat_rows(la::linspace<double>(0, 3, 4), elements))));
  const Sparse to_elements = Sparse::identity(2 * elements + 2)(unknowns, la::range(2, 2 * elements + 2));
  const auto assembled = [&](const la::Matrix<double>& element) -> Sparse {
    return transpose(to_elements) * kron(Sparse::identity(elements), element) * to_elements;
  };
  const Sparse K = assembled(bending / (h * h * h));
  const Sparse M = assembled(inertia * h / 420);

  const auto [values, shapes, report] = eigsh(K, M, 3, {.which = la::Which::smallest});

  // Beam theory gives 3.516, 22.03 and 61.70.
  std::cout.precision(4);
  std::cout << report << "The frequencies are";
  for (const double frequency : eval(sqrt(values)).to_host()) std::cout << ' ' << frequency;
  std::cout << '\n';

  // A weight as heavy as the beam, at its tip, lowers the first to 1.557.
  Sparse weight(2 * elements, 2 * elements);
  weight.set(2 * elements - 2, 2 * elements - 2, 1);
  const auto loaded = eigsh(K, M + weight, 3, {.which = la::Which::smallest, .start = shapes});
  std::cout << "With the weight, the first is " << std::sqrt(loaded.values(0)) << '\n';
}
