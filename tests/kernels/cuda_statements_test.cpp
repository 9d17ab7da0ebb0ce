#include "kernels/cuda_statements.hpp"

#include "support/patterns.hpp"

BOOST_FIXTURE_TEST_SUITE(statements_in_cu_files, OwnKernels)

namespace {

Entries with_a_long_row() {
  Entries entries = banded(3000, 40);
  entries.add_run(17, 0, 3000);
  return entries;
}

template <class V, class T>
void check_square_product() {
  Pair<V> a(with_a_long_row());
  const Reference rx = Of<T>::random(3000);
  const Reference product = 2.0 * times(a.reference, rx);
  const Reference expected = product.array().square() + 1;
  for (const la::Format format : formats) {
    a.matrix.set_format(format);
    la::Vector<T> x = Of<T>::vector(rx);
    la::Vector<T> y(3000);
    BOOST_TEST(cost_of([&] { from_cu::square_product(y, a.matrix, x); }).launches == 1);
    BOOST_TEST(close(host(y), expected, 200 * epsilon<T>));  // Squaring doubles the error.
    from_cu::square_product(x, a.matrix, x);
    BOOST_TEST(close(host(x), expected, 200 * epsilon<T>));  // Squaring doubles the error.
  }
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_functor_takes_floats_from_arrays_of_16_bits) {
  la::Vector<la::BFloat16> y;
  from_cu::square_rounded(y, la::Vector<la::Half>{0, 1, 12});
  BOOST_TEST(close(host(la::cast<float>(y)), column({2, 8.375, infinity}), 0));
}

BOOST_AUTO_TEST_CASE(a_projected_step_is_one_kernel_there_and_here) {
  Pair<double> k(with_a_long_row());
  const Reference ry = Of<double>::random(3000);
  const auto y = Of<double>::vector(ry);
  const la::Vector<double> c(3000, 0.25);
  const la::Scalar<double> tau = 0.5;
  const Reference expected =
      (ry.real().array() - 0.5 * (0.25 - adjoint_times(k.reference, ry).real().array()))
          .max(-0.5)
          .min(0.5)
          .cast<Number>();
  for (const la::Format format : formats) {
    k.matrix.set_format(format);
    la::Vector<double> x = transpose(k.matrix) * y;
    x = y;
    BOOST_TEST(cost_of([&] { from_cu::project(x, {k.matrix, y, c, tau}); }).launches == 1);
    BOOST_TEST(matches(x, expected));
    x = y;
    BOOST_TEST(cost_of([&] { x = clamp(x - tau * (c - transpose(k.matrix) * y), -0.5, 0.5); }).launches == 1);
    BOOST_TEST(matches(x, expected));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_functor_joins_the_product, T, Types) { check_square_product<T, T>(); }

BOOST_AUTO_TEST_CASE(a_functor_joins_a_mixed_product) { check_square_product<double, Number>(); }

BOOST_AUTO_TEST_CASE(reductions_matrices_and_stored_entries) {
  const auto a = Of<float>::sparse(known({{1, 0}, {-2, -3}}));
  const la::Vector<float> x{1, 1};
  BOOST_TEST(matches(from_cu::sum_of_magnitudes(a, x), 6));
  BOOST_TEST(cost_of([&] { from_cu::sum_of_magnitudes(a, x); }).launches == 1);
  BOOST_TEST(matches(from_cu::incremented(a), known({{2, 0}, {-1, -2}})));

  la::Matrix<float> d{{4, -1}, {number<float>(test::nan), 9}};
  const auto other = Of<float>::matrix(known({{test::nan, test::nan}, {1, 1}}), la::Layout::col_major);
  BOOST_TEST(cost_of([&] { from_cu::rectify(d, other); }).launches == 1);
  BOOST_TEST(matches(d, known({{2, test::nan}, {2, 3}})));
}

BOOST_AUTO_TEST_CASE(a_users_semiring) {
  const auto a = Of<double>::sparse(known({{1, 2}, {0, 3}}));
  BOOST_TEST(
      matches(from_cu::counting_product(a, Of<Number>::matrix(column({{0, 1}, 2}))), column({{6, 1}, 7})));
  BOOST_TEST(matches(from_cu::counting_square(a), known({{2, 10}, {0, 10}})));
}

BOOST_AUTO_TEST_CASE(a_vendor_product_feeds_a_functor) {
  const la::ContextScope vendor(device().is_cuda() ? la::Context::cuda(0, nullptr, {la::Kernels::vendor})
                                                   : planned_as_h100(la::Kernels::vendor));
  la::Vector<double> y;
  from_cu::square_product(y, Of<double>::sparse(known({{1, 2}})), la::Vector<double>{1, 1});
  BOOST_TEST(matches(y, column({37})));
}

BOOST_AUTO_TEST_CASE(a_product_that_a_compiled_formula_repeats_is_computed_once) {
  const auto a = Of<double>::sparse(known({{1, 0.5}, {2, 3}}));
  const la::Vector<double> x(2, 1);
  la::Vector<double> y(2);
  BOOST_TEST(cost_of([&] { from_cu::huber_of_residual(y, a, x); }).launches == 1);
  BOOST_TEST(matches(y, column({1.015625, 13.25})));
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gpu_users_kernels, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(a_kernel_runs_in_every_iteration_of_a_loop) {
  la::Vector<double> x(2);
  BOOST_TEST(from_cu::add_and_double_until(x, 1000) == 9);
  BOOST_TEST(matches(x, column({1533, 18})));
}

BOOST_AUTO_TEST_CASE(a_kernel_fills_blocks_in_place) {
  for (const la::Layout layout : layouts) {
    auto mixed = la::Blocks<Number>::from_sizes({1, 2}, layout);
    from_cu::number_elements(mixed);
    BOOST_TEST(matches(mixed, known({{0, 0, 0}, {0, 100, 101}, {0, 110, 111}})));
    la::Blocks<Number> uniform(2, 2, layout);
    from_cu::number_elements(uniform);
    BOOST_TEST(matches(uniform[1], known({{100, 101}, {110, 111}})));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(a_kernel_assembles_a_sparse_matrix, T, Types) {
  auto a = Of<T>::sparse(known({{1, 1}, {0, 1}}));
  a.optimize();
  from_cu::add_numbers(a, 100);
  BOOST_TEST(matches(a * la::Vector<T>(2, 1), column({2452, 2501})));
  auto lacking = la::SparseMatrix<T>::identity(2);
  from_cu::add_numbers(lacking, 3);
  BOOST_TEST(throws<la::IndexError>([] { la::synchronize(); }, "doesn't have"));
}

BOOST_AUTO_TEST_CASE(statements_follow_their_operands_streams) {
  const auto a = Of<double>::sparse(known({{1, 0, 2}, {0, 3, 0}, {4, 0, 5}}));
  for (const bool from_outside : {false, true})
    BOOST_TEST((from_cu::product_after_slow_kernel(a, from_outside) == std::vector<double>{7, 6, 19}));
}

BOOST_AUTO_TEST_SUITE_END()
