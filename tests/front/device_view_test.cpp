// On the CPU, ordinary loops stand for a user's kernels.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(device_views)

BOOST_AUTO_TEST_CASE_TEMPLATE(no_cache_outlives_a_write, T, Types) {
  const la::ContextScope scope(planned_as_h100());
  auto a = la::SparseMatrix<T>::from_diagonals(3, 3, {0, 1}, {2, 0});
  const la::Vector<T> ones(3, 1);
  la::Vector<T> y(3);
  a.set_format(la::Format::sliced);
  const la::Graph graph = la::capture([&] { y = a * ones; });
  const la::DeviceSparse<T> view = a.device_view();
  for (const double corner : {1.0, 2.0, 3.0}) {
    view.add(0, 1, 1);
    const Reference expected = known({{2, corner, 0}, {0, 2, 0}, {0, 0, 2}});
    graph.replay();
    BOOST_TEST(matches(y, column({2 + corner, 2, 2})));
    BOOST_TEST(matches(a * ones, column({2 + corner, 2, 2})));
    BOOST_TEST(matches(transpose(a) + a, expected.transpose() + expected));
    BOOST_TEST(matches(solve(a, y), Reference::Ones(3, 1)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rows_and_entries_are_found, T, Types) {
  const la::ContextScope scope(la::Context::cpu());
  auto a = la::SparseMatrix<T>::from_triplets(2, 4, {1, 1}, {3, 0}, {5, 7});
  const la::DeviceSparse<const T> view = std::as_const(a).device_view();
  BOOST_TEST((view.rows() == 2 && view.cols() == 4 && view.nnz() == 2 && view.row(0).size() == 0));
  BOOST_TEST((view.row(1).col(1) == 3 && view.row(1).value(1) == T{5} && *view.find(1, 0) == T{7}));
  BOOST_TEST((view.find(0, 0) == nullptr && view.find(2, 0) == nullptr));
  for (const auto [col, value] : a.device_view().row(1)) value += static_cast<la::Real<T>>(col);
  a.device_view().add(0, 2, 0);
  BOOST_TEST(matches(a, known({{0, 0, 0, 0}, {7, 0, 0, 8}})));
  a.device_view().add(0, 2, 1);
  BOOST_TEST(throws<la::IndexError>([] { la::synchronize(); }, "an entry that the matrix doesn't have"));
  BOOST_TEST(la::SparseMatrix<T>().device_view().rows() == 0);
}

BOOST_AUTO_TEST_SUITE_END()
