#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(formats_agree, OwnKernels)

namespace {

std::vector<std::pair<std::string, Entries>> structures() {
  Entries odd_rows = stencil(70);
  odd_rows.add_run(1000, 0, 4900);
  odd_rows.add_run(1001, 7, 600);
  odd_rows.add_run(4899, 100, 100);
  odd_rows.add(2000, 3);
  Entries mostly_empty{5000, 70'000};
  mostly_empty.add_run(2, 0, 70'000);
  mostly_empty.add_run(4000, 5, 65);
  Entries scattered{1000, 200'000};
  for (la::Index k = 0; k < 8000; ++k) scattered.add(k / 8, random_below(scattered.cols));
  // Every length up to several tiles meets a tile's edge somewhere.
  Entries growing{300, 3000};
  for (la::Index row = 0; row < growing.rows; ++row) growing.add_run(row, row % 3, row < 280 ? row : row * 9);
  return {{"stencil", stencil(45)},       {"2 x 2 blocks", stencil(21, 2)}, {"7 x 7 blocks", stencil(9, 7)},
          {"banded", banded(3001, 200)},  {"power law", power_law(4000)},   {"odd rows", odd_rows},
          {"mostly empty", mostly_empty}, {"scattered", scattered},         {"growing", growing},
          {"no entries", {100, 100}}};
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(on_every_structure, T, Types) {
  for (const auto& [name, entries] : structures()) {
    Pair<T> a(entries);
    const Reference rx = Of<T>::random(entries.cols);
    const Reference ry = Of<T>::random(entries.rows);
    Reference poisoned = rx;
    poisoned(0) = test::nan;
    poisoned(entries.cols / 2) = infinity;
    const auto x = Of<T>::vector(rx);
    const auto y = Of<T>::vector(ry);
    const Reference residual = ry - times(a.reference, rx);
    // A row of n entries, summed in turn on the CPU, gathers a rounding error of about sqrt(n).
    const double tolerance = 2000 * epsilon<T>;
    for (const la::Format format : formats) {
      BOOST_TEST_CONTEXT(name << ", format " << static_cast<int>(format)) {
        a.matrix.set_format(format);
        BOOST_TEST((a.matrix.format() == format));
        BOOST_TEST(close(host(y - a.matrix * x), residual, tolerance));
        BOOST_TEST(close(host(norm(y - a.matrix * x)), column({residual.norm()}), tolerance));
        BOOST_TEST(close(host(adjoint(a.matrix) * y), adjoint_times(a.reference, ry), tolerance));
        BOOST_TEST(close(host(a.matrix * Of<T>::vector(poisoned)), times(a.reference, poisoned), tolerance));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_real_matrix_with_a_complex_vector, R, RealTypes) {
  Entries entries = banded(2000, 50);
  entries.add_run(9, 0, 2000);
  Pair<R> a(entries);
  const Reference rx = Of<std::complex<R>>::random(2000);
  const auto x = Of<std::complex<R>>::vector(rx);
  for (const la::Format format : formats) {
    a.matrix.set_format(format);
    BOOST_TEST(matches(a.matrix * x, times(a.reference, rx)));
    BOOST_TEST(matches(norm(a.matrix * x), times(a.reference, rx).norm()));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(hot_columns_in_shared_memory, T, Types) {
  static const Entries entries = hot_columns();
  Pair<T> a(entries);
  Reference rx = Of<T>::random(entries.cols);
  const auto x = Of<T>::vector(rx);
  a.matrix.optimize();
  BOOST_TEST(static_cast<bool>(contains(explain(la::Vector<T>(), a.matrix * x), "hot columns")) ==
             (sizeof(T) <= 8));
  a.matrix.set_format(la::Format::sliced);
  BOOST_TEST(matches(norm(a.matrix * x), times(a.reference, rx).norm()));
  rx(163) = test::nan;
  BOOST_TEST(matches(a.matrix * Of<T>::vector(rx), times(a.reference, rx)));
}

BOOST_AUTO_TEST_CASE(one_row_of_ten_million_entries) {
  constexpr int count = 10'000'000;
  std::vector<int> columns(count);
  for (int i = 0; i < count; ++i) columns[i] = i;
  const la::Vector<double> ones(count, 1);
  auto a = la::SparseMatrix<double>::from_csr(3, count, {0, 0, count, count}, columns, ones);
  for (const la::Format format : formats) {
    a.set_format(format);
    BOOST_TEST((eval(a * ones + 1).to_host() == std::vector<double>{1, count + 1, 1}));
  }
}

BOOST_AUTO_TEST_CASE(a_plan_gives_the_same_bits_every_time) {
  constexpr la::Index rows = 100'000;
  la::Triplets<double> cycling{{}, std::vector<la::Index>(rows), {}};
  for (la::Index i = 0; i < rows; ++i) {
    cycling.rows.push_back(i);
    cycling.values.push_back(std::array{1e16, 1.0, -1e16}.at(i % 3));
  }
  auto tall = la::SparseMatrix<double>::from_triplets(rows, 1, cycling.rows, cycling.cols, cycling.values);
  Pair<double> skewed(power_law(rows / 2));
  const la::Vector<double> ones(rows, 1);
  const auto x = Of<double>::vector(Of<double>::random(rows / 2));
  for (const la::Format format : formats) {
    tall.set_format(format);
    skewed.matrix.set_format(format);
    const auto results = [&] {
      return std::array<double, 2>{eval(transpose(tall) * ones)(0), dot(x, skewed.matrix * x).value()};
    };
    const auto first = results();
    int differing = 0;
    for (int run = 0; run < 100; ++run) differing += results() == first ? 0 : 1;
    BOOST_TEST(differing == 0);
  }
}

BOOST_AUTO_TEST_SUITE_END()
