#include <algorithm>
#include <numeric>
#include <random>

#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(selection_statements)

using List = std::vector<la::Index>;

BOOST_AUTO_TEST_CASE_TEMPLATE(by_every_kind_of_selector, T, Types) {
  const Reference ra = Of<T>::random(30, 30, 0.3);
  const Reference rd = Of<T>::random(30, 30);
  const auto a = Of<T>::sparse(ra);
  const auto d = Of<T>::matrix(rd);
  const T alpha = number<T>(2, 1);
  List everything(30);
  std::iota(everything.begin(), everything.end(), 0);
  const List repeats{7, 29, 0, 7, 7, 12};
  const std::vector<std::pair<la::Selector, List>> choices{{la::all, everything},
                                                           {5, {5}},
                                                           {la::range(3, 12, 4), {3, 7, 11}},
                                                           {la::range(9, 2, -3), {9, 6, 3}},
                                                           {repeats, repeats},
                                                           {la::Indices{1, 4, 20}, {1, 4, 20}},
                                                           {la::range(4, 4), {}}};
  const Reference nested = Reference(Number(alpha) * ra).adjoint();
  const Reference mixed = ra * rd + ra;
  for (const auto& [rows, row_list] : choices) {
    for (const auto& [cols, col_list] : choices) {
      BOOST_TEST(matches(a(rows, cols), Reference(ra(row_list, col_list))));
      BOOST_TEST(matches(d(rows, cols), Reference(rd(row_list, col_list))));
      BOOST_TEST(matches(adjoint(alpha * a)(rows, cols), Reference(nested(row_list, col_list))));
      BOOST_TEST(matches(adjoint((alpha * a)(cols, rows)), Reference(nested(row_list, col_list))));
      BOOST_TEST(matches((a * d + a)(rows, cols), Reference(mixed(row_list, col_list))));
    }
    BOOST_TEST(matches(adjoint(d)(rows, 2), Reference(Reference(rd.adjoint())(row_list, List{2}))));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(of_sums_and_products, T, Types) {
  const Reference ra = Of<T>::random(30, 20, 0.3);
  const Reference rb = Of<T>::random(20, 30, 0.3);
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const T alpha = number<T>(2, 1);
  const List rows{7, 29, 0, 7};
  const List cols{3, 1, 12};
  const Reference whole = Reference(Number(alpha) * ra * rb).adjoint() - ra * ra.transpose();
  BOOST_TEST(matches((adjoint(alpha * a * b) - a * transpose(a))(rows, cols), Reference(whole(rows, cols))));
  BOOST_TEST(matches(adjoint((a + adjoint(b))(rows, cols)(1, {2, 0})),
                     Reference(Reference(ra + rb.adjoint())(List{29}, List{12, 3}).adjoint())));
}

// Short and long rows are sorted differently, and sparse and dense lists are searched differently.
BOOST_AUTO_TEST_CASE(of_large_patterns) {
  for (const Entries& entries : {banded(700, 300), power_law(700)}) {
    const Pair<double> a(entries);
    const Reference whole = host(a.matrix);
    List permutation(700);
    std::iota(permutation.begin(), permutation.end(), 0);
    std::shuffle(permutation.begin(), permutation.end(), std::mt19937(1));
    List half(permutation.begin(), permutation.begin() + 350);
    const List unsorted = half;
    std::sort(half.begin(), half.end());
    List twice = unsorted;
    twice.insert(twice.end(), half.begin(), half.end());
    for (const List& list : {permutation, half, unsorted, twice, List{5, 690}, List{690, 5}}) {
      const la::SparseMatrix<double> s = a.matrix(permutation, list);
      BOOST_TEST(matches(s, Reference(whole(permutation, list))));
      BOOST_TEST(is_sorted(s));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(times_a_vector_forms_no_matrix, T, Types) {
  Reference ra = Of<T>::random(30, 30, 0.5);
  ra.col(4).setConstant(test::nan);
  ra.row(4).setConstant(test::nan);
  const auto a = Of<T>::sparse(ra);
  const Reference rx = Of<T>::random(3);
  const auto x = Of<T>::vector(rx);
  const List rows{9, 2, 9};
  for (const auto& [cols, list] : std::vector<std::pair<la::Selector, List>>{
           {la::range(9, 2, -3), {9, 6, 3}}, {List{1, 5, 20}, {1, 5, 20}}, {List{7, 0, 7}, {7, 0, 7}}}) {
    BOOST_TEST(matches(x - 2 * a(rows, cols) * x, Reference(rx - 2.0 * ra(rows, list) * rx)));
    BOOST_TEST(matches(adjoint(a(rows, cols)) * x, Reference(Reference(ra(rows, list)).adjoint() * rx)));
    BOOST_TEST(matches(transpose(x) * adjoint(a)(rows, cols),
                       Reference(rx.transpose() * Reference(ra.adjoint())(rows, list))));
    BOOST_TEST(contains(explain(x, a(rows, cols) * x), "1. product with selected rows"));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(are_writable, T, Types) {
  la::Vector<T> u{1, 2, 3, 4};
  const la::Indices dofs{3, 0, 3};
  u(dofs) = la::Vector<T>{10, 20, 30};
  BOOST_TEST(matches(u, column({20, 2, 3, 30})));
  u(dofs) += la::Vector<T>{1, 2, 3};
  BOOST_TEST(matches(u, column({22, 2, 3, 34})));
  u(dofs) /= 2;
  u({1, 2}) -= 1;
  BOOST_TEST(matches(u, column({11, 1, 2, 17})));
  u({3, 2, 1, 0}) = u;
  BOOST_TEST(matches(u, column({17, 2, 1, 11})));
  u({0, 1}) = u({1, 0});
  u({3}) = sum(u);
  BOOST_TEST(matches(u, column({2, 17, 1, 31})));
  BOOST_TEST(throws<la::IndexError>([&] { u({1, 4}) = 0; }, "index 4"));
  BOOST_TEST(throws<la::ShapeError>([&] { u(dofs) = u; }, "selection of 3 x 1"));
  BOOST_TEST(matches(u, column({2, 17, 1, 31})));

  for (const la::Layout layout : layouts) {
    la::Matrix<T> d(2, 3, layout);
    d({1, 1}, {2, 0, 2}) += la::Matrix<T>{{1, 2, 3}, {4, 5, 6}};
    d(0, {2, 1}) = la::SparseMatrix<T>::from_triplets(1, 2, {0}, {1}, {9});
    d.col(0)({0}) = 8;
    BOOST_TEST(matches(d, known({{8, 9, 0}, {7, 0, 14}})));
    BOOST_TEST(d(1, 2) == T{14});
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(many_repeats_keep_their_digits, T, Types) {
  constexpr la::Index count = 1 << 17;
  const List zeros(count, 0);
  const T term = number<T>(0.1, 0.3);
  const std::vector<T> terms(count, term);
  const Reference total = known({{Number(term) * static_cast<double>(count)}});
  la::Vector<T> u(1);
  u(zeros) += la::Vector<T>(terms);
  BOOST_TEST(close(host(u), total, 1e-7));
  BOOST_TEST(close(host(la::SparseMatrix<T>::from_triplets(1, 1, zeros, zeros, terms)), total, 1e-7));
  la::SparseMatrix<T> a(1, 1);
  a(zeros, 0) += term * la::SparseMatrix<T>::identity(1)(zeros, 0);
  BOOST_TEST(close(host(a), total, 1e-7));
}

BOOST_AUTO_TEST_CASE_TEMPLATE(find_and_complement, T, Types) {
  la::Vector<T> x(100);
  x({3, 64, 99}) = number<T>(2, 1);
  BOOST_TEST((find(x).to_host() == List{3, 64, 99}));
  BOOST_TEST(find(abs(x) > 5).size() == 0);
  BOOST_TEST((complement(find(abs(x) < 1), 101).to_host() == List{3, 64, 99, 100}));
  BOOST_TEST((la::complement({4, 0, 4}, 5).to_host() == List{1, 2, 3}));
  BOOST_TEST((la::complement({}, 2).to_host() == List{0, 1}));
  BOOST_TEST(throws<la::IndexError>([] { la::complement({5}, 5); }, "index 5"));
}

BOOST_AUTO_TEST_SUITE_END()
