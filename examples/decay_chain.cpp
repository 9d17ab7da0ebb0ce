// The start of uranium 238's decay chain, over a million years. Its rates differ by a factor of 2e15.
#include <iomanip>
#include <iostream>
#include <lacuna/lacuna.hpp>

namespace la = lacuna;

int main() {
  constexpr double year = 3.156e7;
  const double u238 = std::log(2) / (4.468e9 * year);
  const double th234 = std::log(2) / (24.1 * 86400);
  const double pa234 = std::log(2) / 70;
  const la::Matrix<double> rates{
      {-u238, 0, 0, 0}, {u238, -th234, 0, 0}, {0, th234, -pa234, 0}, {0, 0, pa234, 0}};

  const la::Matrix<double> U = expm(1e6 * year * rates);

  std::cout << U(0, 0) << " of the uranium is left, with " << std::setprecision(4) << U(1, 0)
            << " of thorium. The first column adds up to " << sum(U.col(0)) << ".\n";
}
