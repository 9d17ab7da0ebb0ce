// The gradients of a sparse times a dense matrix, which a GPU finds in one pass.
#include "support/halves.hpp"

BOOST_AUTO_TEST_SUITE(product_gradient_statements)

BOOST_AUTO_TEST_CASE_TEMPLATE(both_are_right_for_any_width_and_long_columns, T, RealElementTypes) {
  const la::ContextScope scope(own_kernels());
  Entries entries = banded(700, 30);
  entries.cols += 2;
  for (la::Index row = 0; row < 600; ++row) entries.add(row, 700);
  const Reference ra = rounded_to<T>(Reference(Pair<float>(entries).reference));
  const la::SparseMatrix<T> a = sparse(stored_as<T>(ra));
  for (const la::Index width : {15, 16, 19, 64, 256, 257}) {
    const Reference rx = random_held_by<T>(a.cols(), width);
    const Reference rg = random_held_by<T>(a.rows(), width);
    const la::Matrix<T> x = stored_as<T>(rx, width == 16 ? la::Layout::col_major : la::Layout::row_major);
    const la::Matrix<T> g = stored_as<T>(rg);
    const Reference expected_by_a = (ra.array() != 0.0).select(rg * rx.transpose(), 0.0);
    const Reference expected_by_x = ra.transpose() * rg;
    const auto once = [&] { return dot(g, la::Matrix<T>(a * x)); };
    const auto [value, by_a, by_x] = la::value_and_gradient(once, a, x);
    BOOST_TEST(close(held(by_a), expected_by_a, storage_error<T>));
    BOOST_TEST(close(held(by_x), expected_by_x, storage_error<T>));
    const auto [both, twice_by_a, twice_by_x] = la::value_and_gradient([&] { return once() + once(); }, a, x);
    BOOST_TEST(close(held(twice_by_a), 2 * expected_by_a, 2 * storage_error<T>));
    BOOST_TEST(close(held(twice_by_x), 2 * expected_by_x, 2 * storage_error<T>));
  }
}

BOOST_AUTO_TEST_CASE(an_entry_passes_on_only_its_own_row_of_the_gradient) {
  const la::ContextScope scope(own_kernels());
  const la::SparseMatrix<float> a = sparse(la::Matrix<float>{{0, 0}, {0, 3}});
  const la::Matrix<float> x = la::Matrix<float>(2, 16) + 1;
  la::Matrix<float> g = x;
  g.row(0).fill(static_cast<float>(infinity));
  const auto [value, by_a, by_x] =
      la::value_and_gradient([&] { return dot(g, la::Matrix<float>(a * x)); }, a, x);
  BOOST_TEST(close(host(by_a), known({{0, 0}, {0, 16}}), 0));
  BOOST_TEST(close(host(by_x.col(15)), column({0, 3}), 0));
}

BOOST_AUTO_TEST_SUITE_END()
