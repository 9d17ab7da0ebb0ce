#include "storage/symbolic.hpp"
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(sparse_products, OwnKernels)

namespace {

/// `per_row(row)` random columns in each row, `spacing` apart.
template <class Length>
Entries scattered(la::Index rows, la::Index cols, Length per_row, la::Index spacing = 1) {
  Entries entries{rows, cols};
  for (la::Index row = 0; row < rows; ++row) {
    for (la::Index k = per_row(row); k > 0; --k) entries.add(row, random_below(cols / spacing) * spacing);
  }
  return entries;
}

la::SparseMatrix<double> ones(la::Index rows, la::Index cols) {
  return sparse(la::Matrix<double>(rows, cols) + 1);
}

}  // namespace

// Rows for each method: merged, hashed, in a bitmap, in a bitmap of several windows, and cut into pieces.
BOOST_AUTO_TEST_CASE_TEMPLATE(every_kind_of_row, T, Types) {
  static const std::vector<std::pair<Entries, Entries>> cases{
      {stencil(30), stencil(30)},
      {stencil(12, 3), stencil(12, 3)},
      {banded(900, 200), banded(900, 400)},
      {power_law(1500), power_law(1500)},
      {scattered(300, 200, [](la::Index row) { return row % 70; }),
       scattered(
           200, 3'000'000, [](la::Index row) { return row % 40; }, 1001)},
      {scattered(200, 50, [](la::Index row) { return row % 3; }),
       scattered(50, 70, [](la::Index row) { return 2 * row; })},
      {scattered(40, 3000, [](la::Index row) { return 50 * row; }),
       scattered(3000, 5, [](la::Index row) { return row % 2; })},
      {Entries{5, 0}, Entries{0, 7}}};
  const T alpha = number<T>(0.5, -2);
  for (std::size_t k = 0; k < cases.size(); ++k) {
    BOOST_TEST_CONTEXT("case " << k) {
      const Pair<T> a(cases[k].first);
      const Pair<T> b(cases[k].second);
      const la::SparseMatrix<T> c = alpha * a.matrix * b.matrix;
      BOOST_TEST(same_sparse(c, product_of(Number(alpha), a.reference, b.reference)));
      la::detail::forget_symbolic(device());
      BOOST_TEST((eval(alpha * a.matrix * b.matrix).to_csr().values == c.to_csr().values));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_sum_of_a_million_products_keeps_its_digits, T, Types) {
  const la::Index n = 1'000'000;
  const T term = number<T>(0.0101, 0.0303);
  const la::Matrix<T> dense_row = la::Matrix<T>(1, n) + 1;
  const la::Matrix<T> dense_col = la::Matrix<T>(n, 2) + term;
  const la::SparseMatrix<T> row = sparse(dense_row);
  const la::SparseMatrix<T> col = sparse(dense_col);
  const la::SparseMatrix<T> mask = sparse(la::Matrix<T>(1, 2) + 1);
  const Reference expected = Reference::Constant(1, 2, static_cast<double>(n) * Number(term));
  for (int again = 0; again < 2; ++again) BOOST_TEST(close(host(row * col), expected, 3e-5));
  BOOST_TEST(close(host(hadamard(mask, row * col)), expected, 3e-5));
  BOOST_TEST(close(host(hadamard(mask, dense_row * col)), expected, 3e-5));
  BOOST_TEST(close(host(hadamard(mask, row * dense_col)), expected, 3e-5));
  BOOST_TEST(close(host(hadamard(mask, dense_row * dense_col)), expected, 3e-5));
}

// A GPU cuts the long rows: for few columns, for short rows of B, and in longer stretches for neither.
BOOST_AUTO_TEST_CASE_TEMPLATE(very_long_rows_among_short_and_empty_ones, T, Types) {
  Entries uneven = scattered(50, 20'000, [](la::Index row) { return row % 7; });
  uneven.rows += 4;
  uneven.add_run(51, 0, 20'000);
  uneven.add_run(52, 100, 2048);
  const Pair<T> a(uneven);
  const T alpha = number<T>(0.5, -2);
  for (const Entries& right :
       {scattered(20'000, 6, [](la::Index row) { return row % 4; }),
        scattered(20'000, 50'000, [](la::Index row) { return row % 3; }),
        scattered(20'000, 9000, [](la::Index row) { return row % 5000 == 0 ? 3000 : 1; }),
        Entries{20'000, 3}}) {
    const Pair<T> b(right);
    la::SparseMatrix<T> c = alpha * a.matrix * b.matrix;
    BOOST_TEST(same_sparse(c, product_of(Number(alpha), a.reference, b.reference)));
    const la::Graph graph = la::capture([&] { c = a.matrix * b.matrix; });
    graph.replay();
    BOOST_TEST(same_sparse(c, product_of(Number(1), a.reference, b.reference)));
  }
}

// The row is too short to be cut. A plain sum in float would lose every 1.
BOOST_AUTO_TEST_CASE(a_long_sum_keeps_small_terms_after_a_large_one) {
  const la::SparseMatrix<float> row = sparse(la::Matrix<float>(1, 4000) + 1);
  la::SparseMatrix<float> col = transpose(row);
  col.set(0, 0, 0x1p24F);
  BOOST_TEST(std::abs(eval(row * col).to_csr().values.front() - (0x1p24 + 3999)) < 40);
}

BOOST_AUTO_TEST_CASE(an_infinite_term_of_a_long_sum_stays_infinite) {
  const la::SparseMatrix<float> row = sparse(la::Matrix<float>(1, 3000) + 1);
  la::SparseMatrix<float> col = transpose(row);
  col.set(7, 0, HUGE_VALF);
  BOOST_TEST(eval(row * col).to_csr().values.front() == HUGE_VALF);
}

BOOST_AUTO_TEST_CASE(workspace_stays_within_result_and_operands) {
  const Pair<double> a(stencil(20, 4));
  const Pair<double> other(banded(a.matrix.rows(), 300));
  const auto bytes = [](const la::SparseMatrix<double>& m) { return 12 * m.nnz() + 4 * m.rows(); };
  la::SparseMatrix<double> c = other.matrix;
  la::detail::Counters& counters = device().counters;
  const la::Index before = counters.peak_bytes = counters.live_bytes.load();
  c = 2 * a.matrix * a.matrix + 3 * c;
  BOOST_TEST(counters.peak_bytes - before - bytes(c) <= bytes(c) + bytes(a.matrix) + bytes(other.matrix));
  BOOST_TEST(same_sparse(c, sum_of(product_of(2, a.reference, a.reference), 3, other.reference)));
}

BOOST_AUTO_TEST_CASE(a_result_that_does_not_fit_says_its_size) {
  const auto column = ones(2000, 1);
  la::SparseMatrix<double> c = ones(1, 1);
  for (const la::Index room : {1'000'000, 20'000'000}) {
    device().hooks.memory_limit = device().counters.live_bytes + room;
    BOOST_TEST(throws<la::OutOfMemory>([&] { c = column * transpose(column); },
                                       "4000000 entries, and needs 48008004 bytes"));
    BOOST_TEST(c.nnz() == 1);
  }
  device().hooks.memory_limit = device().counters.live_bytes + 49'000'000;
  c = column * transpose(column);
  BOOST_TEST(c.nnz() == 4'000'000);
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_FIXTURE_TEST_SUITE(gpu_large_products, OwnKernels, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(over_four_billion_products) {
  const la::SparseMatrix<double> a = sparse_products::ones(2048, 1025);
  const la::SparseMatrix<double> c = a * transpose(a);
  BOOST_TEST(c.nnz() == 2048 * 2048);
  BOOST_TEST((min(c).value() == 1025 && max(c).value() == 1025));
}

BOOST_AUTO_TEST_CASE(over_two_billion_entries) {
  constexpr la::Index size = 46341;
  const la::SparseMatrix<float> column = sparse(la::Vector<float>(size, 1));
  la::SparseMatrix<float> c;
  try {
    c = column * transpose(column);
  } catch (const la::OutOfMemory& error) {
    BOOST_TEST(contains(error.what(), "2147488281 entries"));
    // Only a GPU without room for the columns and values may refuse.
    BOOST_TEST(throws<la::OutOfMemory>([] { la::Matrix<double>(size, size).rows(); }, "bytes"));
    return;
  }
  BOOST_TEST(c.nnz() == size * size);
  la::Vector<float> x(size, 1);
  x.set(size - 1, 3);
  const la::Vector<float> y = c * x;
  BOOST_TEST((min(y).value() == size + 2 && max(y).value() == size + 2));
  BOOST_TEST(c(size - 1, size - 1) == 1);
}

BOOST_AUTO_TEST_SUITE_END()
