#include <thread>

#include "support/patterns.hpp"

BOOST_AUTO_TEST_SUITE(contexts)

BOOST_AUTO_TEST_CASE(scopes_nest_and_containers_outlive_them) {
  const std::string outer = la::Context::current().name();
  la::Vector<double> x;
  {
    const la::ContextScope scope(la::Context::cpu());
    BOOST_TEST(contains(la::Context::current().name(), "CPU"));
    BOOST_TEST(la::Context::current().stream() == nullptr);
    x = la::Vector<double>{1, 2};
  }
  BOOST_TEST(la::Context::current().name() == outer);
  BOOST_TEST((x.to_host() == std::vector<double>{1, 2}));
}

BOOST_AUTO_TEST_CASE(a_missing_gpu_is_an_error) {
  BOOST_TEST(throws<la::DeviceError>([] { la::Context::cuda(1000); }, "no CUDA context"));
}

BOOST_AUTO_TEST_CASE(threads_share_a_matrix_while_its_caches_fill) {
  const la::Context home = own_kernels();
  const la::ContextScope scope(home);
  const Pair<double> a(stencil(270));
  const Reference rx = Of<double>::random(a.matrix.rows());
  const auto x = Of<double>::vector(rx);
  std::vector<Reference> results(4);
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (std::size_t k = 0; k < results.size(); ++k) {
      threads.emplace_back([&, k, context = k % 2 == 0 ? home : own_kernels()] {
        const la::ContextScope inner(context);
        la::Vector<double> y;
        for (int i = 0; i < 12; ++i) y = a.matrix * x + transpose(a.matrix) * x;
        results[k] = host(y);
      });
    }
  }
  for (const Reference& result : results)
    BOOST_TEST(close(result, times(a.reference, rx) + adjoint_times(a.reference, rx), 1e-14));
  BOOST_TEST((a.matrix.format() == la::Format::sliced));
}

BOOST_FIXTURE_TEST_CASE(releasing_memory_drops_caches_and_keeps_values, OwnKernels) {
  const auto a = Of<double>::sparse(known({{1, 2}, {0, 3}}));
  const la::Vector<double> x{1, 1};
  la::Vector<double> y = transpose(a) * x;
  la::Context::current().release_memory();
  BOOST_TEST(cost_of([&] { y = 2 * transpose(a) * x; }).analyses > 0);
  BOOST_TEST(matches(y, column({2, 10})));
  BOOST_TEST(throws<la::DeviceError>([] { la::capture([] { la::Context::current().release_memory(); }); },
                                     "capture"));
}

BOOST_AUTO_TEST_CASE(an_old_driver_is_named_with_both_versions) {
  BOOST_TEST(contains(la::detail::driver_problem(12040, 13000),
                      "CUDA 12.4, but this library was built for CUDA 13.0"));
  BOOST_TEST(la::detail::driver_problem(0, 13000).empty());
  BOOST_TEST(la::detail::driver_problem(13000, 13010).empty());
}

BOOST_AUTO_TEST_SUITE_END()

BOOST_AUTO_TEST_SUITE(gpu_contexts, *boost::unit_test::precondition(has_gpu))

BOOST_AUTO_TEST_CASE(operands_from_another_device_are_refused) {
  const la::Vector<double> on_gpu(2);
  std::vector<double> on_host(2);
  BOOST_TEST(throws<la::DeviceError>([&] { la::wrap(on_host.data(), 2); }, "can't read"));
  const la::ContextScope scope(la::Context::cpu());
  BOOST_TEST(throws<la::DeviceError>([&] { eval(on_gpu + on_gpu); }, "lives on GPU 0"));
}

BOOST_AUTO_TEST_SUITE_END()
