// What a page of MATLAB, Eigen or SciPy needs when it is ported line by line.
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(everyday_names)

namespace {

using List = std::vector<la::Index>;

template <class T>
T total_of_views(const la::VectorView<const T>& x, const la::MatrixView<const T>& d,
                 const la::SparseView<const T>& a) {
  return sum(x) + sum(d) + sum(a);
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(triplets_come_one_by_one_or_from_the_device, T, Types) {
  using Sparse = la::SparseMatrix<T>;
  la::Triplets<T> entries;
  entries.add(1, 2, 3);
  entries.add(0, 0, 1);
  entries.add(1, 2, 4);
  const Reference expected = known({{1, 0, 0}, {0, 0, 7}});
  BOOST_TEST(matches(Sparse::from_triplets(2, 3, entries), expected));
  const la::Indices rows = entries.rows;
  const la::Indices cols = entries.cols;
  const la::Vector<T> values = entries.values;
  BOOST_TEST(matches(Sparse::from_triplets(2, 3, rows, cols, values), expected));
  BOOST_TEST(
      matches(Sparse::from_triplets(2, 3, rows + 1, cols + 1, 2 * values, la::IndexBase::one), 2 * expected));
  BOOST_TEST(matches(la::Assembler<T>(2, 3, rows, cols)(values), expected));
  BOOST_TEST(
      matches(Sparse::from_csr(2, 3, la::Indices{0, 1, 3}, la::Indices{0, 2, 2}, {1, 3, 4}), expected));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(diagonals_lie_as_in_matlab, T, Types) {
  using Sparse = la::SparseMatrix<T>;
  const la::Matrix<T> columns{{1, 4}, {2, 5}, {3, 6}};
  BOOST_TEST(
      matches(Sparse::from_diagonals(3, 3, {-1, 1}, columns), known({{0, 5, 0}, {1, 0, 6}, {0, 2, 0}})));
  BOOST_TEST(matches(Sparse::from_diagonals(4, 3, {-1, 1}, columns),
                     known({{0, 5, 0}, {1, 0, 6}, {0, 2, 0}, {0, 0, 3}})));
  BOOST_TEST(matches(Sparse::from_diagonals(3, 4, {-1, 1}, columns),
                     known({{0, 4, 0, 0}, {2, 0, 5, 0}, {0, 3, 0, 6}})));
  BOOST_TEST(
      matches(Sparse::from_diagonals(2, 3, {0, 1, 1, -9}, {1, 2, 3, 4}), known({{1, 5, 0}, {0, 1, 5}})));
  BOOST_TEST(Sparse::from_diagonals(0, 0, {0}, {1}).nnz() == 0);
  BOOST_TEST(throws<la::ShapeError>(
      [&] {
        Sparse::from_diagonals(3, 3, {-1, 1}, transpose(columns));
      },
      "a column of 3"));
}

BOOST_AUTO_TEST_CASE(lists_come_from_ranges_and_join) {
  const la::Indices down = la::range(9, 0, -4);
  BOOST_TEST(down.to_host() == (List{9, 5, 1}));
  BOOST_TEST(concat(la::range(3, 4), down, la::Indices(), la::range(0, 0)).to_host() == (List{3, 9, 5, 1}));
  BOOST_TEST(la::Indices(la::range(2'000'000'000, 2'000'100'000)).to_host().at(77'777) == 2'000'077'777);
  BOOST_TEST(device().read(down.data() + 1) == 5);
  BOOST_TEST(throws<la::IndexError>([] { la::Indices(la::range(-1, 2)); }, "-1"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(masks_select_to_read_and_to_write, T, RealTypes) {
  la::Vector<T> x{3, -1, 4, -5};
  BOOST_TEST(matches(x(x < 0), column({-1, -5})));
  BOOST_TEST(matches(la::Matrix<T>::identity(4)(x > 0, x != 4), known({{1, 0, 0}, {0, 0, 0}})));
  BOOST_TEST(la::Indices(la::range(10, 14))(x > 0).to_host() == (List{10, 12}));
  x(x < 0) = 2 * x(x < 0);
  x(x > 3 && x < 9) += 1;
  x(x == 3) = 0;
  x(x > 100) = 1;
  BOOST_TEST(matches(x, column({0, -2, 5, -10})));
  BOOST_TEST(
      throws<la::ShapeError>([&] { x(x(la::range(0, 3)) > 9) = 1; }, "a mask of 3 elements doesn't fit 4"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_part_takes_a_number_and_a_line_takes_a_vector, T, Types) {
  la::Vector<T> x(3, static_cast<T>(test::nan));
  x(la::range(0, 2)) = 1;
  x(la::range(2, 3)) = la::Scalar<T>(2);
  la::Matrix<T> d(3, 3);
  d(la::all, 1) = x;
  d(0, la::all) += 10 * x;
  d({2, 1}, 0) = x(la::range(1, 3));
  d(la::range(1, 3), la::range(2, 3)) = 7;
  const Reference expected = known({{10, 11, 20}, {2, 1, 7}, {1, 2, 7}});
  BOOST_TEST(matches(d, expected));
  BOOST_TEST(throws<la::ShapeError>([&] { d(la::all, la::all) = flatten(d); }, "can't take a vector"));
  la::SparseMatrix a = sparse(triu(d));
  BOOST_TEST(matches(a.row(1), column({0, 1, 7})));
  BOOST_TEST(matches(a.col(1), column({11, 1, 0})));
  BOOST_TEST(matches((a + a).row(1), column({0, 2, 14})));
  a(la::all, 0) = x;
  BOOST_TEST(matches(a.col(0), column({1, 1, 2})));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(means_count_absent_entries, T, Types) {
  const Reference r = Of<T>::random(5, 7, 0.4);
  la::SparseMatrix<T> a = Of<T>::sparse(r);
  const auto of_rows = row_means(a);
  BOOST_TEST(matches(mean(a), r.mean()));
  BOOST_TEST(matches(of_rows, r.rowwise().mean()));
  BOOST_TEST(matches(col_means(Of<T>::matrix(r)), r.colwise().mean().transpose()));
  a = a(la::all, la::range(0, 2));
  BOOST_TEST(matches(of_rows, r.leftCols(2).rowwise().mean()));
  BOOST_TEST(matches(mean(la::Vector<T>(1000, 1e37F)), 1e37F));
  BOOST_TEST(std::isnan(std::real(mean(la::Vector<T>()).value())));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(functions_agree_with_the_standard_library, T, Types) {
  const Reference r = Of<T>::random(40) / 2;
  const la::Vector<T> x = Of<T>::vector(r);
  BOOST_TEST(matches(asin(x), r.unaryExpr([](Number z) { return std::asin(z); })));
  BOOST_TEST(matches(acos(x), r.unaryExpr([](Number z) { return std::acos(z); })));
  BOOST_TEST(matches(atan(x), r.unaryExpr([](Number z) { return std::atan(z); })));
  BOOST_TEST(matches(arg(x), r.unaryExpr([](Number z) { return Number(std::arg(z)); })));
  BOOST_TEST(matches(log1p(x), r.unaryExpr([](Number z) { return std::log(1.0 + z); })));
  BOOST_TEST(matches(expm1(x), r.unaryExpr([](Number z) { return std::exp(z) - 1.0; })));
  BOOST_TEST(matches(log1p(0x1p-60 * x), 0x1p-60 * r));
  BOOST_TEST(matches(expm1(0x1p-60 * x), 0x1p-60 * r));
  BOOST_TEST(matches(log1p(la::Vector<T>{1e30F}), std::log(double{1e30F})));
  BOOST_TEST(eval(log1p(la::SparseMatrix<T>::identity(9))).nnz() == 9);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_remainder_has_the_divisors_sign, T, RealTypes) {
  const la::Vector<T> x{7, -7, 6, 0.5};
  BOOST_TEST(matches(mod(x, 3), column({1, 2, 0, 0.5})));
  BOOST_TEST(matches(mod(x, -3), column({-2, -1, 0, -2.5})));
  BOOST_TEST(matches(erf(x), column({1, -1, 1, 0.5204998778130465})));
  BOOST_TEST(throws<la::Error>([&] { eval(mod(sparse(x), 0)); }, "fill in"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(containers_are_deduced_and_convert_to_views, T, Types) {
  la::Vector<T> x{1, 2};
  la::Vector doubled = x + x;
  la::Matrix outer = x * transpose(x);
  la::SparseMatrix a = diagonal_matrix(x);
  la::Blocks blocks = diagonal_blocks(outer, 1);
  static_assert(std::same_as<decltype(doubled), la::Vector<T>> &&
                std::same_as<decltype(a), la::SparseMatrix<T>>);
  BOOST_TEST(total_of_views<T>(doubled, outer, a) == T{18});

  la::VectorView<T> view = x;
  view = doubled;
  BOOST_TEST(matches(x, column({2, 4})));
  la::BlocksView<T> of_blocks = blocks;
  of_blocks *= 2;
  BOOST_TEST(matches(sum(blocks), 10));
  a.set_format(la::Format::sliced);
  BOOST_TEST(matches(a * x, column({2, 8})));
  la::SparseView<T> entries = a;
  entries *= 3;
  BOOST_TEST(matches(a * x, column({6, 24})));
  BOOST_TEST(matches(solve(a, a * x), column({2, 4})));
  BOOST_TEST(throws<la::ShapeError>([&] { entries = sparse(outer); }, "another pattern"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(elements_and_scalars_are_numbers, T, Types) {
  la::Vector<T> x{3, 4};
  auto first = x(0);
  first += x(1);
  BOOST_TEST(static_cast<T>(first) == T{7});
  BOOST_TEST(matches(x(1) * x, column({12, 16})));
  BOOST_TEST(std::complex<la::Real<T>>(0, 1) * x(0) == std::complex<la::Real<T>>(0, 3));

  T total = dot(x, x);
  total += dot(x, x);
  total /= sum(x(la::range(0, 1)) + 2);
  BOOST_TEST(total == T{10});
  const la::detail::TypeFor<la::detail::widened(la::detail::dtype_of<T>)> wide = sum(x);
  BOOST_TEST(wide == 7.0);

  la::Scalar<T> s;
  const T* address = s.data();
  s = dot(x, x);
  BOOST_TEST(device().read(address) == T{25});
}

BOOST_AUTO_TEST_CASE_TEMPLATE(eig_takes_any_square_matrix, T, Types) {
  const auto [values, vectors] = eig(la::Matrix<T>{{0, -2, 1}, {2, 0, 1}, {0, 0, 3}});
  BOOST_TEST(matches(abs(values), column({3, 2, 2})));
  BOOST_TEST(matches(abs(imag(values)), column({0, 2, 2})));
  const la::Matrix<T> d = Of<T>::matrix(Of<T>::random(30, 30));
  const auto pairs = eig(d);
  BOOST_TEST(
      close(host(d * pairs.vectors), host(pairs.vectors * diagonal_matrix(pairs.values)), 1000 * epsilon<T>));
  BOOST_TEST(matches(col_norms(pairs.vectors), Reference::Ones(30, 1)));
  BOOST_TEST(eig(la::Matrix<T>()).values.size() == 0);
  BOOST_TEST(throws<la::ShapeError>([] { eig(la::Matrix<T>(2, 3)); }, "square"));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_trace_of_an_exponential, T, Types) {
  BOOST_TEST(matches(trace(expm(la::Matrix<T>{{0, -1}, {1, 0}})), 2 * std::cos(1.0)));
}

BOOST_AUTO_TEST_CASE(eig_sees_past_penalties_and_units) {
  constexpr la::Index size = 6;
  for (const la::Index held : {0, 5}) {
    la::Matrix<double> d = la::SparseMatrix<double>::from_diagonals(size, size, {-1, 0, 1}, {-1, 5, -4});
    d.set(held, held, 1e30);
    const la::Vector<double> units{1, 1e8, 1e-9, 1e3, 1, 1e-5};
    const auto found = eig(diagonal_matrix(units) * d * diagonal_matrix(divide(1, units)));
    const double root = 2 * std::sqrt(3.0);
    BOOST_TEST(close(host(found.values(la::range(1, size))), column({5 + root, 7, 5, 3, 5 - root}), 1e-11));
  }
}

BOOST_AUTO_TEST_SUITE_END()
