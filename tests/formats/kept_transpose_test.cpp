#include "support/support.hpp"

BOOST_FIXTURE_TEST_SUITE(kept_transposes, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_repeated_statement_transposes_only_what_has_changed, T, Types) {
  Reference r = Of<T>::random(9, 7, 0.5);
  const Reference u = Of<T>::random(9);
  la::SparseMatrix<T> a = Of<T>::sparse(r);
  la::SparseMatrix<T> c;
  const auto convection = adjoint(a) * diagonal_matrix(Of<T>::vector(u)) * a;
  const auto step = [&] { c = convection; };
  for (int k = 0; k < 3; ++k) step();
  const la::Index launches = cost_of(step).launches;
  BOOST_TEST(!contains(explain(c, convection), "transpose"));
  a *= 2;
  BOOST_TEST(cost_of(step).launches == launches + 1);
  BOOST_TEST(matches(c, 4 * r.adjoint() * u.asDiagonal() * r));

  const la::Graph graph = la::capture([&] {
    step();
    a *= 2;
  });
  graph.replay();
  a *= 0.25;
  graph.replay();
  BOOST_TEST(matches(c, r.adjoint() * u.asDiagonal() * r));
  la::iterate({.max_iterations = 6}, [&] {
    a *= 2;
    step();
  });
  BOOST_TEST(matches(c, 16'384 * r.adjoint() * u.asDiagonal() * r));
}

BOOST_AUTO_TEST_CASE(a_result_never_shares_the_kept_values) {
  const Reference r = Of<double>::random(5, 5, 0.6);
  const la::SparseMatrix<double> a = Of<double>::sparse(r);
  for (int k = 0; k < 4; ++k) {
    BOOST_TEST(matches(transpose(a) + a, r.transpose() + r));
    la::SparseMatrix<double> b = transpose(a);
    la::SparseMatrix<double> whole = transpose(a)(la::all, la::all);
    b *= 2;
    whole *= 3;
  }
}

BOOST_AUTO_TEST_SUITE_END()
