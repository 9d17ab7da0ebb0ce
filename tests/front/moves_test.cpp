// Views and graphs follow a move of the same shape, and a capture repeats moves and swaps as a loop would.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(moves)

BOOST_AUTO_TEST_CASE_TEMPLATE(views_follow_a_move_of_the_same_shape, T, Types) {
  la::Vector<T> w{1, 2, 3};
  const auto front = w(la::range(0, 2));
  w = eval(2 * w);
  BOOST_TEST(matches(front, column({2, 4})));
  w = la::Vector<T>{7};
  BOOST_TEST(matches(concat(front, w), column({2, 4, 7})));

  la::Matrix<T> d(2, 2, la::Layout::col_major);
  const auto row = d.row(0);
  d = la::Matrix<T>{{1, 2}, {3, 4}};
  BOOST_TEST(matches(row, column({1, 2})));

  la::Blocks<T> blocks(2, 1);
  const auto last = blocks[1];
  blocks = la::Blocks<T>(2, 1, {5, 6});
  BOOST_TEST(matches(last, 6));

  auto a = Of<T>::sparse(known({{1, 0}, {0, 2}}));
  const auto values = a.values();
  a = Of<T>::sparse(known({{3, 0}, {0, 4}}));
  BOOST_TEST(matches(values, column({3, 4})));
  a = Of<T>::sparse(known({{0, 5}, {6, 0}}));
  BOOST_TEST(matches(values, column({3, 4})));
  BOOST_TEST(matches(a, known({{0, 5}, {6, 0}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(graphs_follow_a_move_of_the_same_shape, T, Types) {
  auto a = Of<T>::sparse(known({{1, 0}, {0, 2}}));
  la::Vector<T> x{1, 1};
  a.optimize();
  la::Vector<T> y = a * x;
  const la::Graph graph = la::capture([&] { y = a * x; });
  a = Of<T>::sparse(known({{3, 0}, {0, 4}}));
  x = la::Vector<T>{1, 10};
  y = la::Vector<T>(2);
  graph.replay();
  BOOST_TEST(matches(y, column({3, 40})));

  // A container that is made by a move takes its graphs along.
  const la::Vector<T> moved = std::move(y);
  x *= 2;
  graph.replay();
  BOOST_TEST(matches(moved, column({6, 80})));
}

BOOST_AUTO_TEST_CASE(swapping_exchanges_storage_with_its_views) {
  la::Vector<double> x{1, 2};
  la::Vector<double> y{3, 4};
  const auto of_x = x(la::range(0, 2));
  const auto of_y = y(la::range(0, 2));
  BOOST_TEST(cost_of([&] { std::swap(x, y); }).launches == 0);
  BOOST_TEST(matches(concat(x, y, of_x, of_y), column({3, 4, 1, 2, 1, 2, 3, 4})));
  BOOST_TEST(cost_of([&] { swap(x, y); }).launches == 0);
  BOOST_TEST(matches(concat(x, y, of_x, of_y), column({1, 2, 3, 4, 1, 2, 3, 4})));
  static_assert(std::is_nothrow_move_constructible_v<la::Vector<double>>);
}

// Each step takes (a, b) to (b, a + b).
BOOST_AUTO_TEST_CASE(a_capture_repeats_moves_and_swaps) {
  const auto check = []<class Container>(const Container& one) {
    const std::vector<std::function<void(Container&, Container&)>> steps{
        [](Container& a, Container& b) { a = std::exchange(b, Container(a + b)); },
        [](Container& a, Container& b) {
          a += b;
          swap(a, b);
        },
        [](Container& a, Container& b) {
          a += b;
          std::swap(a, b);
        },
        [](Container& a, Container& b) {
          Container next = a + b;
          a = std::move(b);
          b = std::move(next);
        }};
    for (const auto& step : steps) {
      Container a = one;
      Container b = one;
      const la::Graph graph = la::capture([&] { step(a, b); });
      for (int k = 0; k < 5; ++k) graph.replay();
      BOOST_TEST(matches(a, Reference(8 * host(one))));
      BOOST_TEST(matches(b, Reference(13 * host(one))));
    }
  };
  check(la::Scalar<double>(1));
  check(la::Vector<float>{1, 2});
  check(la::Matrix<std::complex<double>>{{1, 2}, {3, 4}});
  check(la::Blocks<double>(2, 1, {1, 2}));
}

BOOST_AUTO_TEST_CASE(a_capture_swaps_sparse_values) {
  auto a = Of<double>::sparse(known({{1, 0}, {0, 2}}));
  la::SparseMatrix<double> b = 10 * a;
  const la::Graph graph = la::capture([&] {
    a *= 2;
    std::swap(a, b);
  });
  for (int k = 0; k < 3; ++k) graph.replay();
  BOOST_TEST(matches(concat(a.values(), b.values()), column({20, 40, 4, 8})));
}

BOOST_AUTO_TEST_CASE(a_capture_whose_move_fails_is_refused) {
  la::Vector<double> x{1, 2};
  la::Vector<double> y{3, 4};
  device().hooks.allocations_left = 0;
  BOOST_TEST(throws<la::DeviceError>([&] { la::capture([&] { swap(x, y); }); }, "moving or swapping"));
  device().hooks.allocations_left = la::detail::TestHooks::unlimited;
}

BOOST_AUTO_TEST_SUITE_END()
