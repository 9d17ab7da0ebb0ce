// Sparse matrices, entry by entry: masks and writes.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(sparse_entry_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(masks_stay_sparse, T, RealTypes) {
  const auto a = la::SparseMatrix<T>::from_triplets(2, 3, {0, 0, 1, 1}, {0, 2, 0, 1}, {4, -1, 0, 2});
  const la::SparseMatrix<T> positive = a > 0;
  BOOST_TEST(matches(positive, known({{1, 0, 0}, {0, 1, 0}})));
  BOOST_TEST(positive.nnz() == 4);
  BOOST_TEST(matches(a >= 2 && a != 0, known({{1, 0, 0}, {0, 1, 0}})));
  BOOST_TEST(matches(a == 4 || a < 0, known({{1, 0, 1}, {0, 0, 0}})));
  BOOST_TEST(matches(where(a > 0, 7, a), known({{7, 0, -1}, {0, 7, 0}})));
  BOOST_TEST(matches(spones(a), known({{1, 0, 1}, {1, 1, 0}})));
  BOOST_TEST(throws<la::Error>([&] { eval(a >= 0); }, "would fill in"));
  BOOST_TEST(throws<la::Error>([&] { eval(where(a > 0, a, 1)); }, "would fill in"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(values_are_read_and_replaced, T, Types) {
  const auto a = Of<T>::sparse(known({{4, 0, -1}, {0, 2, 0}}));
  static_assert(std::same_as<decltype(a.values()), la::VectorView<const T>>);
  BOOST_TEST(matches(a.values(), column({4, -1, 2})));
  BOOST_TEST(matches(with_values(a, cumsum(a.values())), known({{4, 0, 3}, {0, 5, 0}})));
  BOOST_TEST(matches(divide(a, 2 * a), known({{0.5, 0, 0.5}, {0, 0.5, 0}})));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(with_values(a, la::Vector<T>(4))); }, "3 entries"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(writes_agree_with_a_dense_matrix, T, Types) {
  Reference expected = Of<T>::random(40, 50, 0.1);
  auto a = Of<T>::sparse(expected);
  const std::vector<la::Index> rows{31, 2, 17};
  const std::vector<la::Index> cols{49, 0, 8, 9};
  const Reference block = Of<T>::random(3, 4, 0.6);
  const auto x = Of<T>::random(50);
  auto checked = [&, entries = a.nnz()]() mutable {
    BOOST_TEST(matches(a, expected));
    BOOST_TEST(matches(a * Of<T>::vector(x), Reference(expected * x)));
    BOOST_TEST(a.nnz() >= std::exchange(entries, a.nnz()));
  };
  a.set_format(la::Format::sliced);
  a(rows, cols) = Of<T>::sparse(block);
  expected(rows, cols) = block;
  checked();
  a(rows, la::range(3, 7)) += Of<T>::matrix(block);
  expected(rows, Eigen::seq(3, 6)) += block;
  checked();
  a(la::all, cols) *= 3;
  expected(Eigen::all, cols) *= 3.0;
  checked();
  a(rows, la::all) = 0;
  expected(rows, Eigen::all).setZero();
  checked();
  a.set(39, 49, number<T>(2, 1));
  expected(39, 49) = number<T>(2, 1);
  checked();
  a.set_diagonal(Of<T>::vector(x.topRows(40)));
  expected.diagonal() = x.topRows(40);
  checked();
  a(la::range(1, 40), la::all) = a(la::range(0, 39), la::all);
  expected.bottomRows(39) = expected.topRows(39).eval();
  checked();
}

BOOST_AUTO_TEST_CASE(repeats_and_copies) {
  la::SparseMatrix<double> a(2, 2);
  const la::SparseMatrix<double> before = a;
  a({1, 1}, {0}) = la::Matrix<double>{{3}, {4}};
  a({0, 0}, {1}) += la::Matrix<double>{{1}, {2}};
  a({1, 1}, la::all) *= 2;
  a.set_diagonal(7);
  BOOST_TEST(matches(a, known({{7, 3}, {8, 7}})));
  BOOST_TEST(before.nnz() == 0);
}

BOOST_AUTO_TEST_CASE(a_refused_write_changes_nothing) {
  const Reference values = known({{1, 0}, {0, 2}});
  auto a = Of<double>::sparse(values);
  BOOST_TEST(throws<la::IndexError>([&] { a.set(2, 0, 1); }, "2"));
  BOOST_TEST(throws<la::IndexError>([&] { a({0, 5}, la::all) = 0; }, "5"));
  BOOST_TEST(throws<la::ShapeError>([&] { a({0}, la::all) = a; }, "1 x 2"));
  BOOST_TEST(throws<la::ShapeError>([&] { a.set_diagonal(la::Vector<double>(3)); }, "3 values"));
  BOOST_TEST(matches(a, values));
}

BOOST_AUTO_TEST_CASE(a_solver_sees_written_values) {
  auto a = Of<double>::sparse(known({{1, 0}, {0, 2}}));
  const la::Vector<double> b{4, 4};
  BOOST_TEST(matches(solve(a, b), column({4, 2})));
  a.set(0, 0, 8);
  BOOST_TEST(matches(solve(a, b), column({0.5, 2})));
  a.set(0, 1, -2);
  BOOST_TEST(matches(solve(a, b), column({1, 2})));
}

BOOST_AUTO_TEST_SUITE_END()
