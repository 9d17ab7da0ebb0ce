// The formats that depend on the values: tables of rows and of values, and one triangle.
#include <set>

#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(compact_formats, OwnKernels)

namespace {

using la::Format;
constexpr std::array compact{Format::row_table, Format::value_table, Format::one_triangle};

/// A matrix on the host, whose values are set entry by entry.
template <class T>
struct Edited {
  /// With each entry's mirror image, and values from value_at(row, col) on and above the diagonal.
  template <class F>
  Edited(Entries entries, F value_at, bool is_hermitian = false) : size(entries.rows) {
    for (std::size_t k = 0, count = entries.row_indices.size(); k < count; ++k)
      entries.add(entries.col_indices[k], entries.row_indices[k]);
    at = Pair<T>(entries).matrix.to_coo();
    for (std::size_t k = 0; k < at.values.size(); ++k) {
      const Number value = value_at(std::min(at.rows[k], at.cols[k]), std::max(at.rows[k], at.cols[k]));
      at.values[k] =
          number<T>(value.real(), is_hermitian && at.rows[k] > at.cols[k] ? -value.imag() : value.imag());
    }
  }

  la::SparseMatrix<T> matrix() const {
    return la::SparseMatrix<T>::from_triplets(size, size, at.rows, at.cols, at.values);
  }
  void write_to(la::SparseMatrix<T>& to) const {
    to.update_values([&](la::VectorView<T> values) { values = la::Vector<T>(at.values); });
  }

  /// By plain loops.
  Reference times(const Reference& x, bool adjoint = false) const {
    Reference y = Reference::Zero(size, 1);
    for (std::size_t k = 0; k < at.values.size(); ++k) {
      const Number value = adjoint ? std::conj(Number(at.values[k])) : Number(at.values[k]);
      const Number factor = x(adjoint ? at.rows[k] : at.cols[k]);
      y(adjoint ? at.cols[k] : at.rows[k]) +=
          la::detail::ComplexLike<T> ? value * factor : value.real() * factor.real();
    }
    return y;
  }

  la::Index size;
  la::Triplets<T> at;
};

Number by_distance(la::Index row, la::Index col) { return {1 + static_cast<double>((col - row) % 5), 0.5}; }
Number all_different(la::Index row, la::Index col) {
  return {static_cast<double>((row * 7919 + col * 31) % 100'003) / 65536,
          static_cast<double>(col % 1009) / 1024};
}
Number few_values(la::Index row, la::Index col) {
  return static_cast<double>((row * 7919 + col * col) % 101) / 64;
}

/// Diagonals at random distances, with holes, a few stray entries and perhaps a long row.
Entries random_diagonals(la::Index size, bool has_long_row) {
  Entries entries{size, size};
  for (la::Index count = 1 + random_below(6); count > 0; --count) {
    const la::Index distance = random_below(count % 2 == 0 ? 70 : size);
    for (la::Index row = 0; row + distance < size; ++row) {
      if (random_below(40) != 0) entries.add(row, row + distance);
    }
  }
  for (int k = 0; k < 5; ++k) entries.add(random_below(size), random_below(size));
  if (has_long_row) entries.add_run(random_below(size), 0, size);
  return entries;
}

template <class T>
std::string plan_of(const la::SparseMatrix<T>& a) {
  return explain(la::Vector<T>(), a * la::Vector<T>(a.cols()));
}

}  // namespace

BOOST_AUTO_TEST_CASE_TEMPLATE(equal_plain_loops_on_random_patterns, T, Types) {
  const std::array special{0.0, -0.0, infinity, -infinity, test::nan};
  for (int trial = 0; trial < 24; ++trial) {
    const la::Index size = trial % 4 == 3 ? 1200 : 1 + random_below(700);
    const auto value_at = [&](la::Index row, la::Index col) {
      const la::Index draw = (row * 131 + col * 17) % 997;
      return trial % 3 == 0 && draw < 5 ? Number(special.at(draw)) : by_distance(row, col);
    };
    const Edited<T> given(random_diagonals(size, trial % 4 == 3), value_at, trial % 2 == 1);
    Reference rx = Of<T>::random(size);
    if (trial % 3 == 1) rx(random_below(size)) = special.at(trial % 5);
    const auto x = Of<T>::vector(rx);
    auto a = given.matrix();
    for (const Format format : compact) {
      BOOST_TEST_CONTEXT("trial " << trial << ", format " << static_cast<int>(format)) {
        a.set_format(format);
        const bool is_too_long = format == Format::row_table && trial % 4 == 3;
        BOOST_TEST((a.format() == (is_too_long ? Format::sliced : format)));
        BOOST_TEST(matches(a * x, given.times(rx)));
        BOOST_TEST(matches(adjoint(a) * x, given.times(rx, true)));
        BOOST_TEST(matches(conj(conj(a) * conj(x)), given.times(rx)));
        if (trial % 3 == 2) BOOST_TEST(matches(norm(x - a * x), (rx - given.times(rx)).norm()));
      }
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(keep_the_sign_of_a_zero_result, R, RealTypes) {
  const Edited<R> given(stencil(12), [](la::Index row, la::Index col) { return row == col ? -0.0 : 0.0; });
  const la::Vector<R> x(given.size, -1);
  auto a = given.matrix();
  const std::vector<R> expected = eval(divide(x, a * x)).to_host();
  for (const Format format : compact) {
    a.set_format(format);
    BOOST_TEST((eval(divide(x, a * x)).to_host() == expected));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(follow_new_values_and_are_given_up_when_those_break_them, T, Types) {
  for (const Format format : compact) {
    Entries entries = stencil(30);
    if (format == Format::value_table) entries.add_run(500, 0, 900);
    Edited<T> given(entries, by_distance);
    const Reference rx = Of<T>::random(given.size);
    const auto x = Of<T>::vector(rx);
    auto a = given.matrix();
    a.set_format(format);
    la::Vector<T> y = a * x;
    const la::Graph graph = la::capture([&] { y = a * x; });

    const Cost cost = cost_of([&] {
      a *= 2;
      y = a * x;
    });
    BOOST_TEST(cost.waits == 0);
    BOOST_TEST(matches(y, 2 * given.times(rx)));
    BOOST_TEST((a.format() == format));

    given.at.values[2000] = given.at.values[2001] = 100;
    given.write_to(a);
    graph.replay();
    BOOST_TEST(matches(y, given.times(rx)));
    BOOST_TEST((a.format() == Format::sliced));
    BOOST_TEST(contains(plan_of(a), "doesn't suit these values"));
    BOOST_TEST(matches(a * x, given.times(rx)));
    a *= -1;
    graph.replay();
    BOOST_TEST(matches(y, -given.times(rx)));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_graph_may_break_and_mend_the_values_itself, T, Types) {
  const Edited<T> regular(stencil(30), by_distance);
  Edited<T> broken = regular;
  broken.at.values[1234] = 9;
  const Reference rx = Of<T>::random(regular.size);
  const auto x = Of<T>::vector(rx);
  const std::array values{la::Vector<T>(broken.at.values), la::Vector<T>(regular.at.values)};
  for (const Format format : compact) {
    auto a = regular.matrix();
    a.set_format(format);
    std::array<la::Vector<T>, 2> y{a * x, a * x};
    const la::Graph graph = la::capture([&] {
      for (const int k : {0, 1}) {
        a.update_values([&](la::VectorView<T> stored) { stored = values.at(k); });
        y.at(k) = a * x;
      }
    });
    for (int replay = 0; replay < 2; ++replay) {
      graph.replay();
      BOOST_TEST(matches(y[0], broken.times(rx)));
      BOOST_TEST(matches(y[1], regular.times(rx)));
    }
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(the_planner_takes_the_smallest_that_fits, T, Types) {
  const Entries entries = stencil(270);
  const Reference rx = Of<T>::random(entries.rows);
  const auto x = Of<T>::vector(rx);
  Edited<T> unsymmetric(entries, all_different, true);
  unsymmetric.at.values[100'001] = 3;  // Which no sample is likely to meet.
  const Edited<T> few(entries, few_values);
  std::set<double> distinct;
  for (const T value : few.at.values) distinct.insert(std::real(value));
  const std::array<std::tuple<Edited<T>, Format, std::string>, 4> steps{
      {{{entries, by_distance}, Format::row_table, "from a table of 9 distinct rows"},
       {few, Format::value_table, "from a table of " + std::to_string(distinct.size()) + " distinct values"},
       {{entries, all_different, true}, Format::one_triangle, "the lower triangle mirrors the upper"},
       {unsymmetric, Format::sliced, "share offset patterns"}}};
  auto a = std::get<0>(steps[0]).matrix();
  a.optimize();
  for (const auto& [given, format, words] : steps) {
    given.write_to(a);
    for (int product = 0; product < 2; ++product) BOOST_TEST(matches(a * x, given.times(rx)));
    BOOST_TEST((a.format() == format));
    BOOST_TEST(contains(plan_of(a), words));
  }
  std::get<0>(steps[0]).write_to(a);
  a.optimize();
  BOOST_TEST((a.format() == Format::row_table));
  const la::Matrix<T> block = a * Of<T>::matrix(rx.replicate(1, 4));
  BOOST_TEST(matches(block.col(3), std::get<0>(steps[0]).times(rx)));
  BOOST_TEST((a.format() == Format::row_table));
}

BOOST_AUTO_TEST_CASE(tables_hold_what_they_say) {
  for (const la::Index kinds : {255, 256, 257, 65'537}) {
    Entries diagonal{2 * kinds, 2 * kinds};
    for (la::Index row = 0; row < diagonal.rows; ++row) diagonal.add(row, row);
    const Edited<double> given(
        diagonal, [&](la::Index row, la::Index /*col*/) { return static_cast<double>(row % kinds); });
    auto a = given.matrix();
    const Reference rx = Of<double>::random(given.size);
    for (const Format format : {Format::row_table, Format::value_table}) {
      a.set_format(format);
      BOOST_TEST((a.format() == (format == Format::value_table && kinds > 255 ? Format::sliced : format)));
      BOOST_TEST(matches(a * Of<double>::vector(rx), given.times(rx)));
    }
  }
}

BOOST_AUTO_TEST_CASE(a_graph_of_ones_keeps_its_hot_columns) {
  Pair<float> a(hot_columns());
  a.matrix.update_values([](la::VectorView<float> values) { values = 0 * values + 1; });
  a.reference.coeffs().setOnes();
  a.matrix.optimize();
  BOOST_TEST((a.matrix.format() == Format::value_table));
  const Reference rx = Of<std::complex<float>>::random(a.matrix.cols());
  BOOST_TEST(matches(a.matrix * Of<std::complex<float>>::vector(rx), times(a.reference, rx)));
}

BOOST_AUTO_TEST_CASE(a_solver_follows_an_update_that_breaks_the_repeats) {
  const auto laplacian = [](bool varies) {
    return [=](la::Index row, la::Index col) {
      return row == col ? 4.1 + (varies ? all_different(row, col).real() : 0) : -1;
    };
  };
  auto a = Edited<double>(stencil(270), laplacian(false)).matrix();
  const Edited<double> varied(stencil(270), laplacian(true));
  const Reference rx = Of<double>::random(a.rows());
  auto kept = solver(a, la::cg({.rtol = 1e-12}), la::amg());
  BOOST_TEST(close(host(solve(kept, a * Of<double>::vector(rx))), rx, 1e-9));
  varied.write_to(a);
  kept.update(a);
  BOOST_TEST(close(host(solve(kept, Of<double>::vector(varied.times(rx)))), rx, 1e-9));
}

BOOST_AUTO_TEST_SUITE_END()
