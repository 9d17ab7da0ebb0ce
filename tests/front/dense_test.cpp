#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(dense_containers)

BOOST_AUTO_TEST_CASE_TEMPLATE(construction_and_reading, T, Types) {
  BOOST_TEST(matches(la::Vector<T>(3), column({0, 0, 0})));
  BOOST_TEST(matches(la::Vector<T>(2, 1.5), column({1.5, 1.5})));
  BOOST_TEST(la::Vector<T>().size() == 0);
  std::vector<T> values{1, 2, 3, 4, 5, 6};
  BOOST_TEST(la::Vector<T>(std::span(values)).to_host() == values);

  la::Vector<T> x{1, 2, 3};
  x.set(2, 7);
  BOOST_TEST(x(2) == T{7});
  static_assert(!std::is_assignable_v<decltype(std::as_const(x)(2)), T>);

  const la::Matrix<T> by_columns(2, 3, values, la::Layout::col_major);
  BOOST_TEST(matches(by_columns, known({{1, 3, 5}, {2, 4, 6}})));
  BOOST_TEST(by_columns.to_host(la::Layout::col_major) == values);
  BOOST_TEST(by_columns(0, 1) == T{3});
  BOOST_TEST((la::Matrix<T>{{1, 2, 3}, {4, 5, 6}}.to_host() == values));
  BOOST_TEST(matches(la::Matrix<T>(2, 0), Reference(2, 0)));
}

BOOST_AUTO_TEST_CASE(bad_input_is_named) {
  la::Vector<double> x(3);
  BOOST_TEST(throws<la::ShapeError>([] { la::Vector<double>(-1).size(); }, "-1"));
  BOOST_TEST(throws<la::ShapeError>(
      [] {
        la::Matrix<double>(2, 2, {1, 2, 3}).rows();
      },
      "takes 4 values, but there are 3"));
  BOOST_TEST(throws<la::ShapeError>([] { la::Matrix<double>{{1, 2}, {3}}.rows(); }, "another has 1"));
  BOOST_TEST(
      throws<la::OutOfMemory>([] { la::Matrix<double>(2'000'000'000, 2'000'000'000).rows(); }, "bytes"));
  BOOST_TEST(throws<la::IndexError>([&] { x(3); }, "index 3"));
  BOOST_TEST(throws<la::IndexError>([&] { x.set(-1, 0); }, "index -1"));
  BOOST_TEST(throws<la::IndexError>([&] { x(la::range(1, 5)); }, "index 4"));
  BOOST_TEST(throws<la::IndexError>([] { la::range(0, 3, 0); }, "step"));
  BOOST_TEST(throws<la::ShapeError>([&] { la::wrap(x.data(), 1, 3, la::Layout::row_major, 2); }, "stride 2"));
  BOOST_TEST(throws<la::DeviceError>([] { la::wrap(static_cast<double*>(nullptr), 2); }, "null"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(copies_are_deep_and_moves_transfer_storage, T, Types) {
  la::Vector<T> x{1, 2};
  la::Vector<T> copy = x;
  copy *= 2;
  BOOST_TEST(matches(x, column({1, 2})));

  const T* storage = x.data();
  x = copy;
  x = x + copy;
  BOOST_TEST(x.data() == storage);
  swap(x, copy);
  BOOST_TEST(copy.data() == storage);
  la::Vector<T> moved = std::move(copy);
  BOOST_TEST(moved.data() == storage);
  copy = 2 * moved;
  BOOST_TEST(matches(copy, column({8, 16})));
  x = std::move(moved);
  BOOST_TEST(x.data() == storage);

  la::Matrix<T> by_columns(1, 1, la::Layout::col_major);
  by_columns = 2 * la::Matrix<T>{{1, 2}, {3, 4}};
  BOOST_TEST((by_columns.layout() == la::Layout::col_major));
  BOOST_TEST(matches(by_columns, known({{2, 4}, {6, 8}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(views_write_through, T, Types) {
  for (const la::Layout layout : layouts) {
    la::Matrix<T> d = Of<T>::matrix(known({{1, 2, 3}, {4, 5, 6}, {7, 8, 9}}), layout);
    d.row(0) = d.col(2);
    d(la::range(1, 3), la::range(2, -1, -2)) *= 10;
    BOOST_TEST(matches(d, known({{3, 6, 9}, {40, 5, 60}, {70, 8, 90}})));
    BOOST_TEST(matches(d(la::all, 1), column({6, 5, 8})));
    BOOST_TEST(throws<la::ShapeError>([&] { d.row(0) = la::Vector<T>(2); }, "a view of 3 x 1"));
  }
  const auto tail = [] {
    la::Vector<T> dying{1, 2, 3};
    return dying(la::range(1, 3));
  }();
  BOOST_TEST(matches(tail, column({2, 3})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(scalars, T, Types) {
  const la::Scalar<T> a = number<T>(3, 1);
  const la::Scalar<la::Real<T>> b = 2;
  const Number expected = number<T>(3, 1);
  la::Scalar<T> result;
  BOOST_TEST(cost_of([&] { result = (0.5 * a - b) / (a + 1) * -b; }).waits == 0);
  BOOST_TEST(matches(result, (0.5 * expected - 2.0) / (expected + 1.0) * -2.0));
  BOOST_TEST(matches(sqrt(abs(a)), std::sqrt(std::abs(expected))));
  result = b;
  result += 1;
  BOOST_TEST((result == 3));
  BOOST_TEST((b < 2.5));
  const T converted = a;
  BOOST_TEST(converted == number<T>(3, 1));
}

BOOST_AUTO_TEST_CASE(indices) {
  BOOST_TEST((la::Indices(std::vector<int>{3, 1, 3}).to_host() == std::vector<la::Index>{3, 1, 3}));
  BOOST_TEST((la::Indices({1, 5}, la::IndexBase::one).to_host() == std::vector<la::Index>{0, 4}));
  BOOST_TEST(la::Indices().size() == 0);
  BOOST_TEST(throws<la::IndexError>([] { la::Indices{0, -4}.size(); }, "index -4 at position 1"));
  BOOST_TEST(throws<la::IndexError>([] { la::Indices{la::Index{1} << 40}.size(); }, "1099511627776"));
}

BOOST_AUTO_TEST_SUITE_END()
