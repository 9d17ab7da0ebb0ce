// A front of Fisher's equation, stepped by Boost.Odeint with its own control of the error.
#include <iostream>
#include <lacuna/interop/odeint.hpp>

namespace la = lacuna;
namespace odeint = boost::numeric::odeint;
using Vector = la::Vector<double>;

int main() {
  constexpr la::Index size = 400;
  constexpr double h = 0.1;
  const la::SparseMatrix L =
      la::SparseMatrix<double>::from_diagonals(size, size, {-1, 0, 1}, {1, -2, 1}) / (h * h);
  const Vector x = la::linspace<double>(h, size * h, size);
  // This profile moves at 5 / sqrt(6), and keeps its shape (Ablowitz and Zeppetella, 1979).
  const auto front = [&](double t) { return eval(pow(1 + exp((x - 20) / std::sqrt(6.0) - 5 * t / 6), -2)); };
  Vector inflow(size);
  inflow.set(0, 1 / (h * h));
  Vector u = front(0);

  const auto slope = [&](const Vector& v, Vector& dv, double /*t*/) {
    dv = L * v + inflow + hadamard(v, 1 - v);
  };
  odeint::integrate_adaptive(odeint::make_controlled(1e-8, 1e-8, odeint::runge_kutta_dopri5<Vector>()), slope,
                             u, 0.0, 2.0, 1e-3);

  std::cout << "The front is within " << ceil(1e3 * max(abs(u - front(2)))) / 1e3 << " of the exact one.\n";
}
