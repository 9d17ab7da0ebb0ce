#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(conveniences)

BOOST_AUTO_TEST_CASE(a_view_converts_to_a_const_view) {
  la::Matrix<double> d{{1, 2}, {3, 4}};
  const la::VectorView<const double> row = d.row(1);
  const la::MatrixView<const double> part = d(la::all, la::range(0, 1));
  d.set(1, 0, 9);
  BOOST_TEST(matches(row, column({9, 4})));
  BOOST_TEST(matches(part, column({1, 9})));
  static_assert(std::convertible_to<la::SparseView<float>, la::SparseView<const float>>);
  static_assert(std::convertible_to<la::BlocksView<float>, la::BlocksView<const float>>);
  static_assert(!std::convertible_to<la::VectorView<const double>, la::VectorView<double>>);
}

BOOST_AUTO_TEST_CASE(solvers_and_graphs_are_members) {
  struct {
    la::Solver<double> solver;
    la::Graph step;
  } model;
  la::Vector<double> x{2, 8};
  BOOST_TEST(throws<la::ShapeError>([&] { x = solve(model.solver, x); }, "0 x 0"));
  BOOST_TEST(throws<la::Error>([&] { model.step.replay(); }, "is empty"));
  model.solver.update(Of<double>::sparse(known({{2, 0}, {0, 4}})));
  x = solve(model.solver, x);
  model.step = la::capture([&] { x *= 3; });
  model.step.replay();
  BOOST_TEST(matches(x, column({3, 6})));
}

BOOST_AUTO_TEST_SUITE_END()
