// Lists, generators and other shapes.
#include <numbers>
#include <numeric>

#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(sequence_statements)

namespace {
using List = std::vector<la::Index>;
}

BOOST_AUTO_TEST_CASE_TEMPLATE(sorting_is_stable_and_puts_nan_last, T, RealTypes) {
  const la::Vector<T> x{2, T(test::nan), -1, 0, 2, T(-0.0), T(-infinity), T(-test::nan)};
  BOOST_TEST(argsort(x).to_host() == (List{6, 2, 3, 5, 0, 4, 1, 7}));
  BOOST_TEST(unique(x).to_host().size() == 5);
  BOOST_TEST(matches(unique(x), column({-infinity, -1, 0, 2, test::nan})));
  std::vector<T> values = Of<T>::values(Of<T>::random(100'000));
  la::Vector<T> many(values);
  many = sort(many);
  std::ranges::sort(values);
  BOOST_TEST((many.to_host() == values));
  BOOST_TEST(eval(unique(la::Vector<T>())).size() == 0);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(running_sums, T, Types) {
  for (const la::Index size : {0, 1, 16, 17, 33, 70'000}) {
    Reference expected = Of<T>::random(size);
    auto x = Of<T>::vector(expected);
    std::partial_sum(expected.data(), expected.data() + size, expected.data());
    BOOST_TEST(matches(x = cumsum(x), expected));
  }
}

BOOST_AUTO_TEST_CASE(arithmetic_on_lists) {
  const la::Indices nodes{4, 0, 4, 2};
  BOOST_TEST((3 * nodes + 1).to_host() == (List{13, 1, 13, 7}));
  BOOST_TEST(nodes(la::Indices{3, 3, 1}).to_host() == (List{2, 2, 0}));
  BOOST_TEST(unique(nodes).to_host() == (List{0, 2, 4}));
  BOOST_TEST((cumsum(nodes) - nodes + argsort(nodes)).to_host() == (List{1, 7, 4, 10}));
  BOOST_TEST(to_indices(la::cast<float>(sort(nodes)) / 2).to_host() == (List{0, 1, 2, 2}));
  BOOST_TEST((la::Indices{16'777'217} * 100).to_host() == (List{1'677'721'700}));
  BOOST_TEST(throws<la::IndexError>([&] { nodes - 1; }, "element 1 is -1"));
  BOOST_TEST(throws<la::IndexError>([&] { nodes * 1'000'000'000; }, "element 0"));
  BOOST_TEST(throws<la::IndexError>([&] { nodes(la::Indices{4}); }, "4"));
  BOOST_TEST(throws<la::IndexError>([] { to_indices(la::Vector<double>{1, 2.5}); }, "2.5"));
  BOOST_TEST(throws<la::IndexError>([] { to_indices(la::Vector<double>{test::nan}); }, "nan"));
}

BOOST_AUTO_TEST_CASE(scatter_takes_the_least_or_greatest) {
  la::Vector<double> u{5, 5, 5};
  const la::Indices at{2, 0, 2, 2};
  u(at).min_with(la::Vector<double>{4, 9, 1, 3});
  BOOST_TEST(matches(u, column({5, 5, 1})));
  u(at).max_with(la::Vector<double>{4, 9, test::nan, 3});
  BOOST_TEST(matches(u, column({9, 5, test::nan})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(random_numbers_depend_on_seed_and_position, T, Types) {
  constexpr la::Index n = 60'000;
  const la::Vector<T> uniform = la::random_uniform<T>(n, 1);
  const la::Vector<T> normal = la::random_normal<T>(n, 1);
  const la::Matrix<T> by_columns(la::random_uniform<T>(20, 5, 1), la::Layout::col_major);
  BOOST_TEST(eval(flatten(by_columns)).to_host() == eval(uniform(la::range(0, 100))).to_host());
  // Each bound is five standard deviations.
  const Eigen::ArrayXd u = host(uniform).real();
  const Eigen::ArrayXcd z = host(normal);
  const Eigen::ArrayXd other = host(la::random_uniform<T>(n, 2)).real();
  BOOST_TEST((u.minCoeff() >= 0 && u.maxCoeff() < 1));
  BOOST_TEST(std::abs(u.mean() - 0.5) < 0.006);
  BOOST_TEST(std::abs(((u - 0.5) * (other - 0.5)).mean()) < 0.0017);
  BOOST_TEST(std::abs(((u.head(n - 1) - 0.5) * (u.tail(n - 1) - 0.5)).mean()) < 0.0017);
  BOOST_TEST(std::abs(z.mean()) < 0.021);
  BOOST_TEST(std::abs(z.abs2().mean() - 1) < 0.029);
  const la::ContextScope on_host(la::Context::cpu());
  BOOST_TEST((host(la::random_uniform<T>(n, 1)).real().array() == u).all());
}

BOOST_AUTO_TEST_CASE_TEMPLATE(linspace_and_fill, T, Types) {
  BOOST_TEST(matches(la::linspace<T>(1, number<T>(3, 2), 3), column({1, number<T>(2, 1), number<T>(3, 2)})));
  BOOST_TEST(matches(la::linspace<T>(4, 9, 1), column({4})));
  la::Vector<T> x(3, number<T>(test::nan));
  x.fill(2);
  x(la::range(1, 3)).fill(la::Scalar<T>(5));
  BOOST_TEST(matches(x, column({2, 5, 5})));
  BOOST_TEST(throws<la::ShapeError>([] { eval(la::linspace<T>(0, 1, -1)); }, "linspace"));
}

BOOST_AUTO_TEST_CASE(linspace_spans_the_whole_range) {
  BOOST_TEST(eval(la::linspace<double>(-1e308, 1e308, 3)).to_host() ==
             (std::vector<double>{-1e308, 0, 1e308}));
  BOOST_TEST(eval(la::linspace<double>(0, 0.3, 50))(49) == 0.3);
}

BOOST_AUTO_TEST_CASE(other_shapes) {
  const la::Vector<double> v{1, 2, 3};
  la::Matrix<double> d = repeat_rows(v, 2) + repeat_cols(la::Vector<double>{0, 10}, 3);
  BOOST_TEST(matches(d, known({{1, 2, 3}, {11, 12, 13}})));
  BOOST_TEST(matches(reshape(sparse(d), 3, 2), known({{1, 2}, {3, 11}, {12, 13}})));
  BOOST_TEST(matches(flatten(transpose(d)), column({1, 11, 2, 12, 3, 13})));
  BOOST_TEST(matches(diagonal(d, 1), column({2, 13})));
  BOOST_TEST(eval(diagonal(d, -7)).size() == 0);
  BOOST_TEST(matches(diagonal_matrix(la::Vector<double>{4}, -1), known({{0, 0}, {4, 0}})));
  BOOST_TEST(matches(d = d - repeat_rows(d.row(0), 2), known({{0, 0, 0}, {10, 10, 10}})));
  BOOST_TEST(throws<la::ShapeError>([&] { eval(reshape(d, 4, 2)); }, "4 x 2"));
}

BOOST_AUTO_TEST_CASE(a_run_time_list_of_blocks) {
  std::vector<Reference> parts;
  std::vector<la::SparseMatrix<double>> list;
  BOOST_TEST(blockdiag(list).rows() == 0);
  for (int k = 0; k < 300; ++k)
    list.push_back(Of<double>::sparse(parts.emplace_back(Of<double>::random(k % 3, k % 3, 0.7))));
  BOOST_TEST(matches(blockdiag(list), joined(parts)));
  BOOST_TEST(matches(blockdiag(std::vector{la::Matrix<double>{{1, 2}}, la::Matrix<double>{{3}}}),
                     known({{1, 2, 0}, {0, 0, 3}})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(trigonometry_and_signs, T, Types) {
  const Reference r = Of<T>::random(300);
  const auto x = Of<T>::vector(r);
  BOOST_TEST(matches(sin(x) + 2 * cos(x) - tan(x / 2),
                     Reference(r.array().sin() + 2 * r.array().cos() - (r.array() / 2).tan())));
  BOOST_TEST(matches(sign(x), Reference(r.array().sign())));
  const la::Vector<T> odd{number<T>(1), number<T>(infinity), number<T>(test::nan)};
  BOOST_TEST(matches(isfinite(odd) + 2 * isnan(odd), column({1, 0, 2})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(rounding_and_logic, T, RealTypes) {
  const la::Vector<T> x{-1.5, -0.25, 0, 0.5, 2.5};
  BOOST_TEST(matches(floor(x), column({-2, -1, 0, 0, 2})));
  BOOST_TEST(matches(ceil(x), column({-1, 0, 0, 1, 3})));
  BOOST_TEST(matches(round(x), column({-2, 0, 0, 0, 2})));
  BOOST_TEST(matches((x > -1 && x < 1) + 2 * (x < -1 || !x), column({2, 1, 3, 1, 0})));
  BOOST_TEST(matches(atan2(sign(x), -1) / std::numbers::pi, column({-0.75, -0.75, 1, 0.75, 0.75})));
}

BOOST_AUTO_TEST_SUITE_END()
