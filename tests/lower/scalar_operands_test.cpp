// Arithmetic on Scalars inside an array's expression is part of that expression.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(scalars_in_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_kept_expression_follows_its_scalars, T, Types) {
  la::Scalar<T> s = 2;
  la::Scalar<T> t = 3;
  const la::Vector<T> w{1, 2};
  const auto a = Of<T>::sparse(known({{1, 0}, {0, 2}}));
  const auto d = Of<T>::matrix(known({{1, 0}, {0, 2}}));
  const auto scaled = 1 * s * w;
  const auto shifted = w + s * t - (s - t);
  const auto divided = w / sqrt(s + t + 2);
  const auto products = -s * a * w + conj(s) * t * d * w;
  const auto formula = abs(2 * s * (a * w)) + la::cast<T>(t);
  const auto matrix = (s - 1) * a;
  const auto mask = real(w) > real(s) - 8.5;
  s = 10;
  t += 1;
  BOOST_TEST(matches(scaled, column({10, 20})));
  BOOST_TEST(matches(shifted, column({35, 36})));
  BOOST_TEST(matches(divided, column({0.25, 0.5})));
  BOOST_TEST(matches(products, column({30, 120})));
  BOOST_TEST(matches(formula, column({24, 84})));
  BOOST_TEST(matches(matrix, known({{9, 0}, {0, 18}})));
  BOOST_TEST(matches(mask, column({0, 1})));

  la::Vector<T> y(2);
  const la::Graph graph = la::capture([&] { y = scaled; });
  s = 7;
  graph.replay();
  BOOST_TEST(matches(y, column({7, 14})));
}

BOOST_AUTO_TEST_CASE(a_named_scalar_is_a_value) {
  la::Scalar<double> s = 2;
  const la::Vector<double> w{1, 2};
  const auto named = [&] {
    const auto twice = 2 * s;
    return twice * w;
  }();
  const auto then_changed = [&] {
    auto result = 2 * s;
    result += 1;
    return result;
  };
  const auto then_operand_changed = [&] {
    auto result = 2 * s;
    s = 3;
    return result;
  };
  const auto first = then_changed() * w;
  const auto second = then_operand_changed() * w;
  s = 10;
  BOOST_TEST(matches(named, column({4, 8})));
  BOOST_TEST(matches(first, column({5, 10})));
  BOOST_TEST(matches(second, column({4, 8})));
}

BOOST_AUTO_TEST_CASE(the_arithmetic_is_done_once) {
  const la::Scalar<double> s = 2;
  la::Vector<double> w{1, 2};
  BOOST_TEST(cost_of([&] { w = s / 4 * w; }).launches == 2);
  BOOST_TEST(matches(w, column({0.5, 1})));
}

BOOST_AUTO_TEST_SUITE_END()
