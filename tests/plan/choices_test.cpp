// What the planner chooses for an H100. Without a GPU, the CPU plans and runs as one.
#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(format_choices, OwnKernels)

namespace {

constexpr la::Index side = 300;
constexpr la::Index rows = side * side;

std::string optimized_plan(const Entries& entries) {
  const Pair<double> a(entries);
  a.matrix.optimize();
  const la::Vector<double> x(entries.cols);
  return explain(la::Vector<double>(), a.matrix * x);
}

struct Reused {
  Pair<double> a{stencil(side)};
  Reference rx = Of<double>::random(rows);
  la::Vector<double> x = Of<double>::vector(rx);
  la::Vector<double> y{x};

  std::string plan() const { return explain(y, a.matrix * x); }
  void multiply(int times) {
    for (int i = 0; i < times; ++i) y = a.matrix * x;
  }
};

}  // namespace

BOOST_AUTO_TEST_CASE(each_structure_gets_its_format) {
  BOOST_TEST(contains(optimized_plan(stencil(side)), "100% of the entries share offset patterns"));
  BOOST_TEST(contains(optimized_plan(stencil(160, 3)), "one index for each 3 x 3 block"));
  BOOST_TEST(contains(optimized_plan(stencil(110, 6)), "6 x 6 block"));
  BOOST_TEST(contains(optimized_plan(banded(rows, 5000)), "100% have 16-bit offsets"));
  BOOST_TEST(contains(optimized_plan(power_law(rows)), "too uneven"));
  BOOST_TEST(contains(optimized_plan(stencil(30)), "CSR SpMV"));

  Entries odd_rows = stencil(side);
  odd_rows.add_run(5000, 0, 5000);
  odd_rows.add(70'000, 1);
  BOOST_TEST(contains(optimized_plan(odd_rows), "99% of the entries share offset patterns"));
}

BOOST_AUTO_TEST_CASE(reuse_builds_a_layout_once) {
  Reused reused;
  BOOST_TEST(contains(reused.plan(), "CSR SpMV"));
  BOOST_TEST(cost_of([&] { reused.multiply(10); }).analyses == 0);
  reused.multiply(10);
  BOOST_TEST((reused.a.matrix.format() == la::Format::sliced));
  BOOST_TEST(contains(reused.plan(), "sliced SpMV"));

  const Cost new_values = cost_of([&] {
    reused.a.matrix *= 2;
    reused.multiply(1);
    reused.a.matrix.update_values([](la::VectorView<double> values) { values = values * 1.5; });
    reused.multiply(20);
  });
  BOOST_TEST(new_values.analyses == 0);
  BOOST_TEST(new_values.allocations == 0);
  BOOST_TEST(contains(reused.plan(), "sliced SpMV"));
  BOOST_TEST(matches(reused.y, Reference(3.0 * times(reused.a.reference, reused.rx))));

  const la::SparseMatrix<double> same_pattern = 2 * reused.a.matrix;
  BOOST_TEST(cost_of([&] { same_pattern.optimize(); }).analyses == 0);
}

BOOST_AUTO_TEST_CASE(values_that_keep_changing_stay_in_csr) {
  Reused reused;
  for (int i = 0; i < 30; ++i) {
    reused.a.matrix *= -1;
    reused.multiply(1);
  }
  BOOST_TEST(contains(reused.plan(), "change too often"));
  BOOST_TEST(matches(reused.y, times(reused.a.reference, reused.rx)));
}

BOOST_AUTO_TEST_CASE(a_reused_transpose_gets_its_own_layout) {
  Reused reused;
  for (int i = 0; i < 20; ++i) {
    reused.y = transpose(reused.a.matrix) * reused.x;
    BOOST_TEST(matches(reused.y, adjoint_times(reused.a.reference, reused.rx)));
  }
  BOOST_TEST(contains(explain(reused.y, transpose(reused.a.matrix) * reused.x),
                      "sliced SpMV: result = transpose(A1)*v1"));
  BOOST_TEST((reused.a.matrix.format() == la::Format::csr));
}

BOOST_AUTO_TEST_CASE(peak_memory_is_bounded) {
  for (const Entries& entries : {stencil(side), banded(rows, 5000), stencil(160, 3), power_law(rows)}) {
    const Pair<float> a(entries);
    const la::Vector<float> x(entries.rows);
    la::Vector<float> y = a.matrix * x;
    const auto csr_bytes = static_cast<double>(8 * a.matrix.nnz() + 4 * entries.rows);
    la::detail::Counters& counters = device().counters;
    const la::Index before = counters.peak_bytes = counters.live_bytes.load();
    a.matrix.optimize();
    BOOST_TEST(static_cast<double>(counters.peak_bytes - before) <= 1.2 * csr_bytes);
    y = transpose(a.matrix) * x;
    BOOST_TEST(static_cast<double>(counters.peak_bytes - before) <= 3.4 * csr_bytes);
  }
}

BOOST_AUTO_TEST_CASE(without_memory_a_matrix_stays_in_csr) {
  Reused reused;
  reused.multiply(1);
  device().hooks.memory_limit = device().counters.live_bytes + 4 * reused.a.matrix.nnz();
  reused.multiply(20);
  BOOST_TEST(contains(reused.plan(), "no memory"));
  BOOST_TEST(matches(reused.y, times(reused.a.reference, reused.rx)));
  BOOST_TEST(throws<la::OutOfMemory>([&] { reused.a.matrix.set_format(la::Format::sliced); }, "no room"));
  reused.a.matrix.optimize();
  BOOST_TEST((reused.a.matrix.format() == la::Format::csr));
}

BOOST_AUTO_TEST_CASE(a_layout_gives_way_to_the_users_data) {
  Reused reused;
  reused.multiply(20);
  BOOST_TEST((reused.a.matrix.format() == la::Format::sliced));
  device().hooks.memory_limit = device().counters.live_bytes;
  const la::Vector<double> needed(reused.a.matrix.nnz());
  BOOST_TEST((reused.a.matrix.format() == la::Format::csr));
  reused.multiply(1);
  BOOST_TEST(matches(reused.y, times(reused.a.reference, reused.rx)));
}

BOOST_AUTO_TEST_CASE(explain_names_what_runs) {
  const auto a = Of<double>::sparse(Of<double>::random(9, 9, 0.5));
  const la::Vector<double> x(9);
  const la::Vector<double> b(9);
  la::Vector<double> y(9);
  BOOST_TEST(contains(explain(y, b - 2 * a * x), "1 step\n  1. CSR SpMV: result = -2*A1*v1 + v2"));
  BOOST_TEST(contains(explain(y, a * y), "2 steps"));
  BOOST_TEST(contains(explain(y, a * a * x), "2 steps\n  1. CSR SpMV"));
  BOOST_TEST(contains(explain(y, (a * a + transpose(a)) * x), "3 steps\n  1. CSR SpMV"));
  BOOST_TEST(contains(explain(y, (a + transpose(a)) * x), "sparse sum"));

  const la::ContextScope vendor(planned_as_h100(la::Kernels::vendor));
  const auto v = la::SparseMatrix<double>::identity(2);
  la::Vector<double> z(2);
  BOOST_TEST(contains(explain(z, 2 * v * la::Vector<double>(2) + 3 * z),
                      "1 step\n  1. cuSPARSE SpMV: result = 2*A1*v1 + 3*result"));
  BOOST_TEST(contains(explain(v, v * v), "cuSPARSE sparse product"));
}

BOOST_AUTO_TEST_SUITE_END()
