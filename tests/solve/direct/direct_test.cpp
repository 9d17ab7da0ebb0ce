#include "solve/direct/factorisation.hpp"
#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(direct_solves)

BOOST_AUTO_TEST_CASE_TEMPLATE(lu_and_cholesky, T, Types) {
  const System<T> definite(dominant<T>(150, true), 2);
  const System<T> shuffled(dominant<T>(150, false).rowwise().reverse(), 2);
  BOOST_TEST(matches(solve(solver(definite.a, la::cholesky()), Of<T>::matrix(definite.rb)), definite.rx));
  BOOST_TEST(matches(solve(solver(shuffled.a, la::lu()), Of<T>::matrix(shuffled.rb)), shuffled.rx));
  BOOST_TEST(matches(solve(la::Matrix<T>(shuffled.a), shuffled.b), Reference(shuffled.rx.col(0))));
  BOOST_TEST(matches(1 + solve(adjoint(shuffled.a), adjoint(shuffled.a) * shuffled.b),
                     Reference(shuffled.rb.col(0).array() + 1.0)));
  const auto chosen = solver(shuffled.a);
  BOOST_TEST(contains(explain(shuffled.b, solve(chosen, shuffled.b)), "LU. KLU factored it on the host"));
  BOOST_TEST(eval(solve(la::SparseMatrix<T>(), la::Vector<T>())).size() == 0);
  BOOST_TEST(throws<la::Error>([&] { solver(shuffled.a, la::cholesky()); }, "isn't symmetric"));
  BOOST_TEST(
      throws<la::SingularError>([&] { solver(-definite.a, la::cholesky()); }, "isn't positive definite"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(singular_is_not_badly_scaled, T, Types) {
  la::Vector<T> x{1, 2, 3};
  const auto refused = [&](const Reference& a, const char* words) {
    return throws<la::SingularError>([&] { x = solve(Of<T>::sparse(a), x); }, words);
  };
  BOOST_TEST(refused(known({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}), "singular"));
  BOOST_TEST(
      refused(known({{1, 1, 0}, {1, 1, 0}, {0, 0, 1}}), "the matrix is singular: LU met a pivot of 0"));
  BOOST_TEST(refused(known({{1, 1, 1}, {1, 0, 0}, {1, 0, 0}}), "too few columns"));
  BOOST_TEST(refused(known({{1, 0, 0}, {1, 0, 0}, {1, 1, 1}}), "diagonal of row 1"));
  BOOST_TEST(refused(known({{1, 1, 0}, {1, test::nan, 0}, {0, 0, 1}}), "NaN"));
  BOOST_TEST(matches(x, column({1, 2, 3})));
  BOOST_TEST(matches(
      solve(Of<T>::sparse(known({{0x1p60, 0x1p61}, {0x1p-60, 0x1p-58}})), la::Vector<T>{0x3p60, 0x5p-60}),
      column({1, 1})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(triangles, T, Types) {
  const Reference ra = Of<T>::random(200, 200, 0.4) + 128.0 * Reference::Identity(200, 200);
  const auto a = Of<T>::sparse(ra);
  const Reference rx = Of<T>::random(200);
  const Reference lower = ra.triangularView<Eigen::Lower>();
  const Reference upper = ra.triangularView<Eigen::Upper>();
  BOOST_TEST(matches(solve(tril(a), Of<T>::vector(lower * rx)), rx));
  BOOST_TEST(matches(solve(triu(a), Of<T>::vector(upper * rx)), rx));
  BOOST_TEST(matches(solve(adjoint(tril(a)), Of<T>::vector(lower.adjoint() * rx)), rx));
  la::Vector<T> x = Of<T>::vector(lower * (lower * rx));
  BOOST_TEST(cost_of([&] { eval(solve(tril(a), x)); }).analyses == 0);
  const auto kept = solver(tril(a));
  const la::Graph graph = la::capture([&] { x = solve(kept, x); });
  graph.replay();
  graph.replay();
  BOOST_TEST(matches(x, rx));
}

BOOST_AUTO_TEST_CASE(a_triangle_is_analysed_once_and_never_stale) {
  auto l = Of<double>::sparse(known({{2, 0}, {1, 4}}));
  const la::Vector<double> r{2, 9};
  la::Vector<double> x;
  BOOST_TEST(cost_of([&] {
               for (int k = 0; k < 1000; ++k) x = solve(l, r);
             }).analyses == 1);
  BOOST_TEST(matches(x, column({1, 2})));
  l *= 2;
  BOOST_TEST(matches(solve(l, r), column({0.5, 1})));
}

BOOST_AUTO_TEST_CASE(large_systems_iterate) {
  const auto method_for = [](const la::SparseMatrix<double>& a) {
    const auto chosen = solver(a);
    BOOST_TEST(norm(solve(chosen, a * la::Vector<double>(a.rows(), 1)) - 1, la::Norm::inf).value() < 1e-4);
    return chosen.report().method;
  };
  const auto one = la::SparseMatrix<double>::identity(62'500);
  const la::SparseMatrix<double> a = laplacian(250) + one;
  BOOST_TEST(method_for(a) == "CG");
  BOOST_TEST(method_for(laplacian(250, 1) + one) == "BiCGSTAB");
  BOOST_TEST(method_for(blockdiag(a, -2 * one)) != "LU");
  BOOST_TEST(
      throws<la::SingularError>([&] { solver(a - diagonal_matrix(row_sums(a))); }, "every row adds up to 0"));
}

BOOST_AUTO_TEST_SUITE_END()
