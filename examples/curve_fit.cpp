// Fits a parabola through values for the years 1990 to 2020, and then holds one point with a heavy row.
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  const la::Vector<double> year = la::linspace<double>(1990, 2020, 31);
  la::Vector<double> y = pow(year - 2005, 2);

  la::Matrix<double> A(31, 3);
  for (const int k : {0, 1, 2}) A.col(k) = pow(year, 2 - k);
  const la::Vector<double> coefficients = least_squares(A, y);
  std::cout << std::setprecision(7) << "The coefficients are " << coefficients(0) << ' ' << coefficients(1)
            << ' ' << coefficients(2) << ".\n";

  A.row(15) *= 1e20;
  y.set(15, 3 * 1e20);
  const auto fit = solver(A, la::lsmr());
  const la::Vector<double> held = solve(fit, y);
  std::cout << fit.report() << "Held at 3, the value for 2005 is "
            << (held(0) * 2005 + held(1)) * 2005 + held(2) << ".\n";
}
