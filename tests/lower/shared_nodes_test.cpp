// A subexpression that appears twice is computed once.
#include "dynamic/statements.hpp"
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(shared_nodes, OwnKernels)

BOOST_AUTO_TEST_CASE_TEMPLATE(a_generic_lambda_computes_its_product_once_in_one_kernel, T, RealTypes) {
  const Pair<T> a(banded(900, 7));
  const Reference rx = Of<T>::random(900), rb = Of<T>::random(900);
  const auto x = Of<T>::vector(rx), b = Of<T>::vector(rb);
  const auto huber = [](const auto& r) { return where(abs(r) < 1, hadamard(r, r) / 2, abs(r) - 0.5); };
  const Eigen::ArrayXd r = (times(a.reference, rx) - rb).real();
  const Reference expected = (r.abs() < 1).select(r * r / 2, r.abs() - 0.5).template cast<Number>();
  la::Vector<T> y(900);
  BOOST_TEST(cost_of([&] { y = huber(a.matrix * x - b); }).launches == 1);
  BOOST_TEST(matches(y, expected));
  BOOST_TEST(cost_of([&] { BOOST_TEST(matches(sum(huber(a.matrix * x - b)), expected.sum())); }).launches ==
             1);
  const std::string plan = explain(y, huber(a.matrix * x - b));
  BOOST_TEST(plan.find("A1*") == plan.rfind("A1*"), plan);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_value_that_several_kernels_need_is_stored, T, Types) {
  const Pair<T> a(banded(300, 5));
  const Reference rx = Of<T>::random(300);
  const auto x = Of<T>::vector(rx);
  const Reference ax = times(a.reference, rx);
  const auto e = a.matrix * x - x;
  la::Vector<T> y(300);
  BOOST_TEST(cost_of([&] { y = e + 2 * (a.matrix * e); }).launches == 2);
  BOOST_TEST(matches(y, Reference(ax - rx + 2.0 * times(a.reference, Reference(ax - rx)))));
  BOOST_TEST(cost_of([&] { y = a.matrix * x + 3 * (a.matrix * x); }).launches == 1);
  BOOST_TEST(matches(y, Reference(4.0 * ax)));
  BOOST_TEST(cost_of([&] { BOOST_TEST(matches(dot(e, e), Number((ax - rx).squaredNorm()))); }).launches == 1);

  int calls = 0;
  const auto counted = la::linear_operator<T>(300, [&](const auto& v) { return ++calls, 2 * v; });
  y = hadamard(counted * x, counted * x) + a.matrix * (counted * x);
  BOOST_TEST(calls == 1);
  BOOST_TEST(matches(y, Reference(4.0 * rx.cwiseProduct(rx) + 2.0 * ax)));
}

BOOST_AUTO_TEST_CASE(a_shared_product_of_matrices_is_formed_only_if_it_must_be) {
  const Pair<double> a(banded(200, 5));
  const la::Vector<double> x(200, 1), z(200, 2);
  const auto square = a.matrix * a.matrix;
  la::Vector<double> y(200);
  BOOST_TEST(cost_of([&] { y = square * x + square * z; }).analyses == 0);
  BOOST_TEST(matches(y, Reference(3.0 * times(a.reference, times(a.reference, host(x))))));
  const la::SparseMatrix<double> both = square + transpose(square);
  const std::string plan = explain(both, square + transpose(square));
  BOOST_TEST(plan.find("sparse product") == plan.rfind("sparse product"), plan);
  BOOST_TEST(matches(both, Reference(host(square) + host(square).transpose())));
}

BOOST_AUTO_TEST_CASE(random_graphs_mean_what_their_trees_do) {
  using la::detail::AnyExpression;
  constexpr la::Index n = 40;
  const Reference matrix = Of<double>::random(n, n, 0.1) / 4;
  const AnyExpression a = state_of(Of<double>::sparse(matrix));
  for (int trial = 0; trial < 60; ++trial) {
    la::Vector<double> x = Of<double>::vector(Of<double>::random(n));
    std::vector<std::pair<AnyExpression, Eigen::ArrayXd>> nodes{
        {la::detail::AnyVector(state_of(x)), host(x).real()}};
    for (la::Index count = 2 + random_below(trial < 40 ? 12 : 150); count > 0; --count) {
      const auto pick = [&] {
        return nodes[std::ssize(nodes) - 1 - random_below(std::min<la::Index>(std::ssize(nodes), 12))];
      };
      const auto [u, ru] = pick();
      const auto [v, rv] = pick();
      const la::Index kind = random_below(trial % 2 == 0 ? 5 : 7);
      if (kind == 0) nodes.emplace_back((u + v) / 2, (ru + rv) / 2);
      if (kind == 1) nodes.emplace_back(0.5 * u - 0.25 * v, 0.5 * ru - 0.25 * rv);
      if (kind == 2) nodes.emplace_back(hadamard(u, v) / (1 + abs(v)), ru * rv / (1 + rv.abs()));
      if (kind == 3) nodes.emplace_back(maximum(u, -v), ru.max(-rv));
      if (kind == 4) nodes.emplace_back(clamp(u, -1, 1 + abs(v)), ru.max(-1).min(1 + rv.abs()));
      if (kind == 5) nodes.emplace_back(a * u - v, (matrix.real() * ru.matrix()).array() - rv);
      if (kind == 6) nodes.emplace_back(u / (1 + norm(v)), ru / (1 + rv.matrix().norm()));
    }
    assign_to(state_of(x), nodes.back().first);
    BOOST_TEST(close(host(x).array() + 4.0, nodes.back().second.cast<Number>() + 4.0, 1e-12),
               "trial " << trial);
  }
}

BOOST_AUTO_TEST_SUITE_END()
