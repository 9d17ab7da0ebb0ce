// 0 * NaN is NaN, except where the 0 is the destination's own coefficient.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(zero_in_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(an_operand_is_read, T, Types) {
  const Reference first_lost = column({test::nan, 1});
  const la::Vector<T> ones(2, 1);
  for (const double bad : {test::nan, infinity}) {
    const la::Vector<T> x{number<T>(bad), 2};
    const auto a = Of<T>::sparse(known({{bad, 0}, {0, 3}}));
    const auto d = Of<T>::matrix(known({{bad, 0}, {0, 3}}));
    BOOST_TEST(matches(0 * x + 1, first_lost));
    BOOST_TEST(matches(ones - 2 * (x * 0), first_lost));
    BOOST_TEST(matches(exp(0 * x), first_lost));
    BOOST_TEST(matches(ones + 0 * (x + ones), first_lost));
    BOOST_TEST(matches(ones + 0 * a * ones, first_lost));
    BOOST_TEST(matches(ones + 0 * d * ones, first_lost));
    BOOST_TEST(matches(exp(0 * (a * ones)), first_lost));
    BOOST_TEST(matches(ones + (0 * a)({0, 1}, la::all) * ones, first_lost));
    BOOST_TEST(matches(0 * a, known({{test::nan, 0}, {0, 0}})));
    BOOST_TEST(matches(0 * a * a, known({{test::nan, 0}, {0, 0}})));
    BOOST_TEST(matches(la::Matrix<T>(2, 2) + 0 * a, known({{test::nan, 0}, {0, 0}})));
    BOOST_TEST(matches(sum(0 * x), test::nan));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_destination_is_not_read, T, Types) {
  const T bad = number<T>(test::nan);
  const la::Vector<T> x{1, 2};
  const auto a = Of<T>::sparse(known({{2, 0}, {0, 3}}));
  const la::Matrix<T> d = a;
  la::Vector<T> y(2, bad);
  const auto check = [&](const auto& expression, const Reference& expected) {
    y.fill(bad);
    y = expression;
    BOOST_TEST(matches(y, expected));
  };
  check(a * x + 0 * y, column({2, 6}));
  check(0 * y + d * x, column({2, 6}));
  check(abs(x) - y * 0, column({1, 2}));
  check(x + 2 * (0 * y(la::range(0, 2))), column({1, 2}));

  // The 0 isn't its own, or these are other elements.
  const Reference lost = column({test::nan, test::nan});
  check(0 * (y + x), lost);
  check(0 * a * y, lost);
  check(0 * y(la::range(1, -1, -1)), lost);
  check(la::Scalar<T>(0) * y, lost);
  check(la::Scalar<T>(bad) * (0 * y), lost);

  y({1}) *= 0;
  BOOST_TEST(matches(y, column({test::nan, 0})));
  y *= 0;
  BOOST_TEST(matches(y, column({0, 0})));

  la::Matrix<T> c = bad * d;
  c = d * d + 0 * c;
  BOOST_TEST(matches(c, known({{4, 0}, {0, 9}})));
  la::Blocks<T> blocks(1, 1, {bad});
  blocks *= 0;
  BOOST_TEST(matches(blocks, 0));

  la::SparseMatrix<T> b = bad * a;
  b({0}, la::all) *= 0;
  BOOST_TEST(matches(b, known({{0, 0}, {0, test::nan}})));
  BOOST_TEST(b.nnz() == 2);
  b = 0 * b + Of<T>::sparse(known({{0, 5}, {0, 0}}));
  BOOST_TEST(matches(b, known({{0, 5}, {0, 0}})));
  BOOST_TEST(b.nnz() == 3);
}

BOOST_AUTO_TEST_CASE(a_solver_gets_the_zeros) {
  const auto a = Of<double>::sparse(known({{2, -1, 0}, {-1, 2, -1}, {0, -1, 2}}));
  const auto too_brief = solver(a, la::cg({.max_iterations = 1}));
  const la::Vector<double> b{1, 2, 4};
  BOOST_TEST(matches(solve(too_brief, 0 * b), column({0, 0, 0})));
  BOOST_TEST(matches(b + inverse(too_brief) * (0 * (a * b)), column({1, 2, 4})));
}

BOOST_AUTO_TEST_SUITE_END()
