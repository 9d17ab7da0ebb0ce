#include <sstream>

#include "support/members.hpp"

BOOST_AUTO_TEST_SUITE(sparse_blocks_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(arithmetic_works_on_all_members, T, Types) {
  for (const la::Index count : {1, 19}) {
    const auto first = dominant_members<T>(count, Of<T>::random(6, 6, 0.3));
    const auto second = dominant_members<T>(count, Of<T>::random(6, 6, 0.3));
    const Reference one = Of<T>::random(6, 6, 0.2);
    const Reference a = joined(first);
    const Reference b = joined(second);
    const Reference m = joined(std::vector(count, one));
    const auto js = sparse_blocks<T>(first);
    const auto ks = sparse_blocks<T>(second);
    const auto shared = Of<T>::sparse(one);
    const T alpha = number<T>(2, 1);
    const la::Scalar<T> on_device(alpha);
    // The second time, the patterns are known.
    for (int time = 0; time < 2; ++time) {
      BOOST_TEST(matches(blockdiag(shared - alpha * js), Reference(m - Number(alpha) * a)));
      BOOST_TEST(matches(blockdiag(js + ks + shared - on_device * js + conj(ks) / 4),
                         Reference(a + b + m - Number(alpha) * a + b.conjugate() / 4)));
      BOOST_TEST(matches(blockdiag(hadamard(js, ks) + hadamard(shared * shared, js)),
                         Reference(a.cwiseProduct(b + m * m))));
      BOOST_TEST(matches(blockdiag(abs(js)), Reference(a.cwiseAbs().cast<Number>())));
      BOOST_TEST(matches(blockdiag(adjoint(js) * ks - shared * js), Reference(a.adjoint() * b - m * a)));
      BOOST_TEST(matches(sum(js * ks), (a * b).sum()));
      BOOST_TEST(matches(dot(js, ks), a.conjugate().cwiseProduct(b).sum()));
      BOOST_TEST(matches(norm(js), a.norm()));
      BOOST_TEST(matches(mean(js), a.sum() / (36.0 * static_cast<double>(count))));
      BOOST_TEST(matches(max(-abs(js)), 0));
    }
    const Reference many = Of<T>::random(a.rows(), 3);
    BOOST_TEST(matches(blockdiag(js) * Of<T>::vector(many.col(0)), Reference(a * many.col(0))));
    BOOST_TEST(matches(alpha * adjoint(blockdiag(js)) * Of<T>::matrix(many),
                       Reference(Number(alpha) * a.adjoint() * many)));
    BOOST_TEST(matches(transpose(Of<T>::matrix(many)) * blockdiag(js), Reference(many.transpose() * a)));
  }
}

BOOST_AUTO_TEST_CASE(they_are_a_container_like_the_others) {
  using Sparse = la::SparseMatrix<double>;
  const Sparse pattern = Of<double>::sparse(known({{1, 1}, {0, 1}}));
  la::SparseBlocks js(pattern, la::Matrix<double>(2, 3, {1, 2, 3, 4, 5, 6}));
  BOOST_TEST(js.count() == 2);
  BOOST_TEST(js.rows() == 4);
  const auto second = js[1];
  const auto values = js.values();
  const la::SparseBlocks copy = js;
  for (int time = 0; time < 2; ++time) js = Sparse::identity(2) - 2 * js;
  BOOST_TEST(matches(second, known({{15, 20}, {0, 23}})));
  BOOST_TEST(matches(values, known({{3, 8, 11}, {15, 20, 23}})));
  BOOST_TEST(matches(copy[1], known({{4, 5}, {0, 6}})));
  js[0] = pattern;
  js.values().col(1) = la::Vector<double>{7, 8};
  js = js[0] + js;
  BOOST_TEST(matches(values, known({{2, 14, 2}, {16, 15, 24}})));
  js = transpose(js) + la::SparseBlocks<double>(pattern, 2);
  BOOST_TEST(matches(js[1], known({{17, 1}, {15, 25}})));
  js = la::SparseBlocks<double>(pattern, 3);
  BOOST_TEST(js.count() == 3);
  BOOST_TEST(la::SparseBlocks<double>().count() == 0);
  std::ostringstream printed;
  printed << js;
  BOOST_TEST(contains(printed.str(), "3 sparse blocks"));

  BOOST_TEST(
      throws<la::ShapeError>([&] { la::SparseBlocks(pattern, la::Matrix<double>(2, 4)); }, "has 3 entries"));
  BOOST_TEST(throws<la::ShapeError>([&] { js = js + copy; }, "differ in number"));
  BOOST_TEST(throws<la::ShapeError>([&] { js = js + Sparse::identity(3); }, "differ in shape"));
  BOOST_TEST(throws<la::IndexError>([&] { js[3]; }, "outside the 3"));
}

BOOST_FIXTURE_TEST_CASE(a_repeated_statement_writes_in_place_in_one_pass, OwnKernels) {
  const auto eye = la::SparseMatrix<double>::identity(9);
  auto js = sparse_blocks<double>(dominant_members<double>(40, Of<double>::random(9, 9, 0.3)));
  const auto step = [&] { js = eye - 0.5 * js; };
  step();
  step();
  const Cost cost = cost_of(step);
  BOOST_TEST(cost.launches == 1);
  BOOST_TEST(cost.waits + cost.allocations + cost.analyses == 0);
}

BOOST_AUTO_TEST_SUITE_END()
