#include <lacuna/interop/odeint.hpp>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(with_odeint)

namespace odeint = boost::numeric::odeint;

BOOST_AUTO_TEST_CASE_TEMPLATE(an_oscillator_with_dense_output, T, Types) {
  using State = la::Vector<T>;
  const la::SparseMatrix<T> turn = sparse(la::Matrix<T>{{0, 1}, {-1, 0}});
  State x{1, 0};
  int seen = 0;
  odeint::integrate_const(
      odeint::make_dense_output(1e-6, 1e-6, odeint::runge_kutta_dopri5<State>()),
      [&](const State& y, State& slope, double /*t*/) { slope = turn * y; }, x, 0.0, 3.0, 0.5,
      [&](const State& y, double t) {
        BOOST_TEST(close(host(y), column({std::cos(t), -std::sin(t)}), 1e-4));
        ++seen;
      });
  BOOST_TEST(seen == 7);
}

BOOST_AUTO_TEST_CASE(a_step_that_gives_nan_is_taken_again) {
  using State = la::Matrix<double>;
  State x{{1, 4}};
  odeint::integrate_adaptive(
      odeint::make_controlled(1e-9, 1e-9, odeint::runge_kutta_cash_karp54<State>()),
      [](const State& y, State& slope, double /*t*/) { slope = -pow(y, 1.5); }, x, 0.0, 8.0, 8.0);
  BOOST_TEST(close(host(x), known({{1.0 / 25, 4.0 / 81}}), 1e-6));
}

BOOST_AUTO_TEST_SUITE_END()
