#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(line_statements)

namespace {

using Positions = std::vector<la::Index>;

/// [-3 . -1; 0 -2 .; -5 -4 -4; . . .], with its 0 stored.
template <class T>
la::SparseMatrix<T> with_gaps() {
  return la::SparseMatrix<T>::from_triplets(4, 3, {0, 0, 1, 1, 2, 2, 2}, {0, 2, 0, 1, 0, 1, 2},
                                            {-3, -1, 0, -2, -5, -4, -4});
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(absent_entries_are_zeros_unless_left_out, T, RealTypes) {
  const auto a = with_gaps<T>();
  BOOST_TEST(matches(row_max(a), column({0, 0, -4, 0})));
  BOOST_TEST(row_argmax(a).to_host() == (Positions{1, 0, 1, 0}));
  BOOST_TEST(matches(row_max(a, la::Entries::stored), column({-1, 0, -4, 0})));
  BOOST_TEST(row_argmax(a, la::Entries::stored).to_host() == (Positions{2, 0, 1, 0}));
  BOOST_TEST(matches(row_min(a), column({-3, -2, -5, 0})));
  BOOST_TEST(row_argmin(a).to_host() == (Positions{0, 1, 0, 0}));
  BOOST_TEST(matches(col_max(a, la::Entries::stored) + col_min(a), column({-5, -6, -5})));
  BOOST_TEST(col_argmax(a).to_host() == (Positions{1, 0, 1}));
  BOOST_TEST(col_argmin(a).to_host() == (Positions{2, 2, 2}));
  BOOST_TEST(matches(row_counts(a), column({2, 1, 3, 0})));
  BOOST_TEST(matches(col_counts(a, la::Entries::stored), column({3, 2, 2})));
  BOOST_TEST(argmax(a) == 1);
  BOOST_TEST(argmin(a) == 6);
}

BOOST_AUTO_TEST_CASE(the_first_nan_wins) {
  const la::Matrix<double> d{{1, test::nan, test::nan}, {-infinity, -infinity, -infinity}, {2, infinity, 2}};
  BOOST_TEST(row_argmax(d).to_host() == (Positions{1, 0, 1}));
  BOOST_TEST(row_argmin(d).to_host() == (Positions{1, 0, 0}));
  const std::vector<double> largest = eval(row_max(d)).to_host();
  BOOST_TEST((std::isnan(largest[0]) && largest[1] == -infinity && largest[2] == infinity));
  BOOST_TEST(argmax(d) == 1);
  BOOST_TEST(argmin(la::Vector<double>{3, -1, 7, -1}) == 1);
  BOOST_TEST(argmax(la::Vector<double>{3, test::nan, 7}) == 1);
}

BOOST_AUTO_TEST_CASE_TEMPLATE(norms_and_counts_of_uneven_rows, T, Types) {
  const Pair<T> a(power_law(4000));
  Reference norms(4000, 1);
  Reference counts(4000, 1);
  for (la::Index row = 0; row < 4000; ++row) {
    norms(row) = a.reference.row(row).norm();
    counts(row) = static_cast<double>(a.reference.row(row).nonZeros());
  }
  BOOST_TEST(matches(row_norms(a.matrix), norms));
  BOOST_TEST(matches(row_counts(a.matrix, la::Entries::stored), counts));
  const Reference tall = Of<T>::random(20'000, 3);
  for (const la::Layout layout : layouts)
    BOOST_TEST(matches(col_norms(Of<T>::matrix(tall, layout)), Reference(tall.colwise().norm().transpose())));
}

BOOST_AUTO_TEST_CASE(norms_neither_overflow_nor_vanish) {
  const std::vector<double> norms =
      eval(row_norms(la::Matrix<double>{{3e200, 4e200}, {3e-200, 4e-200}})).to_host();
  BOOST_TEST(std::abs(norms[0] / 5e200 - 1) < 1e-15);
  BOOST_TEST(std::abs(norms[1] / 5e-200 - 1) < 1e-15);
}

BOOST_AUTO_TEST_CASE(long_sums_in_single_precision_keep_their_digits) {
  const la::Index n = 2'000'000;
  const la::Matrix<float> tall = reshape(la::Vector<float>(2 * n, 0.1F), n, 2);
  const la::Matrix<float> wide = transpose(tall);
  BOOST_TEST(close(host(eval(col_sums(tall))), column({0.1 * n, 0.1 * n}), 5e-6));
  BOOST_TEST(close(host(eval(row_sums(wide))), column({0.1 * n, 0.1 * n}), 5e-6));
}

BOOST_AUTO_TEST_CASE(masks_are_counted) {
  const auto a = with_gaps<double>();
  BOOST_TEST(count(a) == 6);
  BOOST_TEST(count(a < -3) == 3);
  BOOST_TEST((any_of(a < -4) && !any_of(a > 0) && !all_of(a)));
  const la::Vector<float> many(20'000'001, 1);
  BOOST_TEST(count(many > 0) == 20'000'001);
  BOOST_TEST(all_of(many));
}

BOOST_AUTO_TEST_CASE(lines_without_elements) {
  const la::SparseMatrix<double> thin(3, 0);
  BOOST_TEST(matches(row_norms(thin), column({0, 0, 0})));
  BOOST_TEST(eval(col_max(thin)).size() == 0);
  BOOST_TEST(throws<la::ShapeError>([&] { eval(row_max(thin)); }, "no elements"));
  BOOST_TEST(throws<la::ShapeError>([] { argmax(la::Vector<double>()); }, "no elements"));
  BOOST_TEST((all_of(thin) && !any_of(thin) && trace(thin).value() == 0));
}

BOOST_AUTO_TEST_SUITE_END()
