// Zeros that sparse() and prune() keep for their derivatives.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(kept_zeros)

BOOST_AUTO_TEST_CASE(a_zero_has_its_derivative) {
  const la::Matrix<double> d{{1, 0}, {0, 2}};
  const la::Vector<double> x{3, 4};
  const auto [value, by_d] = la::value_and_gradient(
      [&] {
        const la::SparseMatrix<double> a = sparse(d);
        return sum(a * x);
      },
      d);
  BOOST_TEST(close(host(by_d), known({{3, 4}, {3, 4}}), 0));
}

BOOST_AUTO_TEST_CASE(what_reads_the_pattern_does_not_see_them) {
  using Sparse = la::SparseMatrix<double>;
  const la::Matrix<double> d{{1, 1, 0}, {0, 2, 0}, {0, 0, 0}};
  const la::Vector<double> x{2, 4, 64};
  const Sparse whole = sparse(d + 1);
  const std::vector<std::function<la::Scalar<double>()>> sums{
      [&] { return sum(row_softmax(sparse(d)) * x); },
      [&] { return sum(row_softmax(Sparse(sparse(d))) * x); },
      [&] { return sum(row_softmax(Sparse(prune(hadamard(whole, d / 2)))) * x); },
      [&] { return sum(row_softmax(Sparse(hadamard(whole, Sparse(sparse(d)) / 6))) * x); },
      [&] { return sum(row_softmax(0 * hadamard(sparse(d), d * d)) * reshape(x, 3, 1)); },
      [&] {
        return sum(row_softmax(hadamard(Sparse(sparse(d)), la::Matrix<double>(0 * d) * d)) *
                   reshape(x, 3, 1));
      },
      [&] { return sum(row_softmax(transpose(Sparse(transpose(Sparse(sparse(d)))))) * x); }};
  for (const auto& total : sums) {
    const auto [value, by_d] = la::value_and_gradient(total, d);
    BOOST_TEST(value == 7, boost::test_tools::tolerance(1e-14));
  }
  const auto [value, by_d] = la::value_and_gradient(sums[1], d);
  BOOST_TEST(close(host(by_d), known({{-0.5, 0.5, 0}, {0, 0, 0}, {0, 0, 0}}), 1e-14));
  const auto [count, ones] =
      la::value_and_gradient([&] { return sum(spones(Sparse(sparse(d))) + spones(whole)) + sum(d); }, d);
  BOOST_TEST(count == 16);
}

BOOST_AUTO_TEST_SUITE_END()
