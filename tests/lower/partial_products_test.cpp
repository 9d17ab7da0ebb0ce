// Statements that want a small part of a product, which must not be formed.
#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(partial_product_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(masks_and_diagonals_agree_with_the_whole, T, Types) {
  const Reference ra = Of<T>::random(30, 45, 0.1);
  const Reference rb = Of<T>::random(45, 30, 0.1);
  const Reference rm = Of<T>::random(30, 30, 0.3);
  const Reference whole = ra * rb;
  const auto a = Of<T>::sparse(ra);
  const auto b = Of<T>::sparse(rb);
  const auto m = Of<T>::sparse(rm);
  const Reference masked = rm.cwiseProduct(whole);
  BOOST_TEST(matches(hadamard(m, a * b), masked));
  BOOST_TEST(eval(hadamard(m, a * b)).nnz() ==
             (rm.cwiseAbs().cwiseProduct(ra.cwiseAbs() * rb.cwiseAbs()).array() > 0).count());
  BOOST_TEST(matches(hadamard(2 * adjoint(a * Of<T>::matrix(rb)), m),
                     Reference(2.0 * rm.cwiseProduct(whole.adjoint()))));
  BOOST_TEST(matches(sum(hadamard(m, a * b)), masked.sum()));
  BOOST_TEST(matches(diagonal(a * b - m, -2), Reference((whole - rm).diagonal(-2))));
  BOOST_TEST(matches(trace(a * b), whole.trace()));
}

BOOST_AUTO_TEST_CASE(the_whole_product_would_take_terabytes) {
  constexpr la::Index n = 500'000;
  const Reference p =
      Reference::NullaryExpr(n, 1, [](la::Index i) { return 1 + static_cast<double>(i % 7) / 8; });
  const Reference squares = p.cwiseProduct(p);
  const la::SparseMatrix<double> a = sparse(Of<double>::matrix(p));
  const la::SparseMatrix<double> b = transpose(a);
  const la::Matrix<double> dense = b;
  const auto identity = la::SparseMatrix<double>::identity(n);
  BOOST_TEST(matches(eval(hadamard(identity, a * b)).values(), squares));
  BOOST_TEST(matches(diagonal(a * b), squares));
  BOOST_TEST(matches(diagonal(a * dense), squares));
  BOOST_TEST(matches(trace(a * b), squares.sum()));
  BOOST_TEST(matches(sum(hadamard(identity, a * b)), squares.sum()));
  BOOST_TEST(matches((a * dense)({0, 4}, {0, 2}), known({{1, 1.25}, {1.5, 1.875}})));
  BOOST_TEST(matches((a * b)({0, 4}, {0, 2}), known({{1, 1.25}, {1.5, 1.875}})));
}

BOOST_AUTO_TEST_CASE(a_mask_doesnt_meet_entries_that_the_product_lacks) {
  const auto a = Of<double>::sparse(known({{2, 0}, {0, 3}}));
  const auto mask = la::SparseMatrix<double>::from_triplets(2, 2, {0, 0}, {0, 1}, {1, infinity});
  BOOST_TEST(sum(hadamard(mask, a * a)).value() == 4);
}

BOOST_AUTO_TEST_CASE(reductions_of_a_very_wide_row) {
  constexpr la::Index cols = 2'000'000'000;
  const auto a = la::SparseMatrix<double>::from_triplets(1, cols, {0, 0}, {0, 1'999'999'999}, {1, 2});
  BOOST_TEST(matches(row_sums(a), column({3})));
  BOOST_TEST(matches(row_min(a), column({0})));
  BOOST_TEST(row_argmax(a).to_host().front() == cols - 1);
}

BOOST_AUTO_TEST_SUITE_END()
