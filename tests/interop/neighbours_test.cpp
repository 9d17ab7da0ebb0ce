// Lacuna in a process with other CUDA code.
#include <cuda_runtime.h>

#include <atomic>
#include <thread>

#include "device/cuda/status.hpp"
#include "support/systems.hpp"

BOOST_AUTO_TEST_SUITE(gpu_neighbours, *boost::unit_test::precondition(has_gpu))

namespace {

using la::detail::Owned;

void require(cudaError_t status) { BOOST_TEST_REQUIRE(status == cudaSuccess, cudaGetErrorString(status)); }

/// The second and third solves replay graphs.
boost::test_tools::assertion_result gmres_solves() {
  const la::SparseMatrix<double> a = laplacian(30, 1);
  const la::Vector<double> wanted = steps<double>(a.rows());
  const auto prepared = solver(a, la::gmres(), la::jacobi());
  la::Vector<double> x;
  for (int round = 0; round < 3; ++round) x = solve(prepared, a * wanted);
  return each_close(host(x), host(wanted), 1e-5);
}

/// A stream of the user's, with a context on it.
struct UsersStream {
  UsersStream() { require(cudaStreamCreateWithFlags(stream.put(), cudaStreamNonBlocking)); }

  void capture(const std::function<void()>& work) {
    Owned<cudaGraph_t, cudaGraphDestroy> graph;
    require(cudaStreamBeginCapture(stream.get(), cudaStreamCaptureModeGlobal));
    work();
    require(cudaStreamEndCapture(stream.get(), graph.put()));
    require(cudaGraphInstantiate(executable.put(), graph.get()));
  }
  void replay() const { require(cudaGraphLaunch(executable.get(), stream.get())); }
  la::Context context() const { return la::Context::cuda(0, stream.get(), {la::Kernels::automatic}); }

  Owned<cudaStream_t, cudaStreamDestroy> stream;
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable;
};

std::size_t free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  require(cudaMemGetInfo(&free, &total));
  return free;
}

}  // namespace

BOOST_AUTO_TEST_CASE(a_solve_beside_copies_on_the_default_stream) {
  Owned<void*, cudaFree> word;
  require(cudaMalloc(word.put(), sizeof(int)));
  std::atomic<int> failures = 0;
  {
    const std::jthread neighbour([&](const std::stop_token& stop) {
      for (int value = 0; !stop.stop_requested(); ++value)
        failures += cudaMemcpy(word.get(), &value, sizeof(int), cudaMemcpyHostToDevice) != cudaSuccess;
    });
    for (int round = 0; round < 3; ++round) BOOST_TEST(gmres_solves());
  }
  BOOST_TEST(failures == 0);
}

BOOST_AUTO_TEST_CASE(the_legacy_and_per_thread_streams) {
  for (cudaStream_t stream : {cudaStreamLegacy, cudaStreamPerThread}) {
    const la::ContextScope scope(la::Context::cuda(0, stream));
    BOOST_TEST(gmres_solves());
    la::Vector<double> x{1, 2};
    la::capture([&] { x *= 2; }).replay();
    BOOST_TEST(matches(x, column({2, 4})));
  }
}

BOOST_AUTO_TEST_CASE_TEMPLATE(statements_in_the_users_own_capture, T, Types) {
  UsersStream user;
  const la::ContextScope scope(user.context());
  constexpr la::Index size = 1 << 20;
  la::Vector<T> x(size, 1);
  la::Vector<T> y(size);
  la::SparseMatrix<T> a = la::SparseMatrix<T>::identity(size);
  la::Scalar<T> inside;
  y = a * x;
  a.optimize();
  user.capture([&] {
    inside = dot(x, x);
    y = a * x;
    y = a * y + y;  // It takes a temporary.
  });
  BOOST_TEST(matches(dot(x, x), size));
  x *= 2;
  a *= 3;
  for (int round = 0; round < 2; ++round) {
    const la::Vector<T> takes_freed_memory(size, 7);
    user.replay();
    BOOST_TEST(matches(inside, 4 * size));
    BOOST_TEST(matches(sum(y), 24 * size));
    BOOST_TEST(matches(sum(takes_freed_memory), 7 * size));
  }
}

BOOST_AUTO_TEST_CASE(a_wait_is_refused_and_leaves_the_users_capture_whole) {
  UsersStream user;
  const la::ContextScope scope(user.context());
  la::Vector<double> x{1, 2};
  user.capture([&] {
    BOOST_TEST(throws<la::DeviceError>([&] { x.to_host(); }, "capture"));
    BOOST_TEST(throws<la::DeviceError>([&] { la::synchronize(); }, "capture"));
    BOOST_TEST(throws<la::DeviceError>([&] { la::SparseMatrix<double>::identity(2); }, "capture"));
    x *= 2;
  });
  user.replay();
  BOOST_TEST(matches(x, column({2, 4})));
}

BOOST_AUTO_TEST_CASE(a_solve_beside_a_capture_on_another_stream) {
  UsersStream user;
  const la::ContextScope scope(own_kernels());
  user.capture([] { BOOST_TEST(gmres_solves()); });
}

BOOST_AUTO_TEST_CASE(an_error_that_the_user_has_handled) {
  const auto fail_to_allocate = [] {
    void* data = nullptr;
    BOOST_TEST(cudaMalloc(&data, std::size_t{1} << 50) == cudaErrorMemoryAllocation);
  };
  fail_to_allocate();
  BOOST_TEST(matches(la::SparseMatrix<double>::from_triplets(2, 2, {1, 0, 1}, {0, 1, 0}, {2, 7, 3}),
                     known({{0, 7}, {5, 0}})));
  fail_to_allocate();
  BOOST_TEST(gmres_solves());
  cudaGetLastError();
}

BOOST_AUTO_TEST_CASE(a_thread_is_left_without_a_cuda_context) {
  int (*current_context)(void**) = nullptr;
  require(cudaGetDriverEntryPointByVersion("cuCtxGetCurrent", reinterpret_cast<void**>(&current_context),
                                           12000, cudaEnableDefault, nullptr));
  const la::Context context = la::Context::current();
  double total = 0;
  void* left = &total;
  std::jthread([&] {
    const la::ContextScope scope(context);
    total = sum(la::Vector<double>(100'000, 2));
    current_context(&left);
  }).join();
  BOOST_TEST(total == 200'000);
  BOOST_TEST(left == nullptr);
}

BOOST_AUTO_TEST_CASE(memory_is_given_back) {
  constexpr la::Index gibibyte = la::Index{1} << 30;
  const la::Vector<double> kept{1, 2};
  BOOST_TEST(la::Vector<float>(gibibyte / 2).size() > 0);
  la::synchronize();
  const std::size_t before = free_bytes();
  la::Context::current().release_memory();
  BOOST_TEST(free_bytes() > before + gibibyte);
  BOOST_TEST(matches(kept, column({1, 2})));
}

BOOST_AUTO_TEST_CASE(a_gpu_without_memory_pools) {
  la::detail::DeviceInfo info = la::detail::describe_gpu(0, la::Kernels::automatic);
  info.has_memory_pools = false;
  const la::ContextScope scope(la::Context(
      std::make_shared<la::detail::ContextState>(la::detail::make_cuda_backend(info, 0, nullptr))));
  BOOST_TEST(gmres_solves());
  la::Context::current().release_memory();
  BOOST_TEST(gmres_solves());
}

BOOST_AUTO_TEST_CASE(a_capture_keeps_the_users_own_work_between_its_statements) {
  la::Vector<double> x(1000, 1), seen(1000);
  cudaStream_t stream = la::Context::current().stream();
  const la::Graph graph = la::capture([&] {
    x *= 2;
    require(cudaMemcpyAsync(seen.data(), x.data(), 1000 * sizeof(double), cudaMemcpyDeviceToDevice, stream));
    x *= 3;
    x += seen;
  });
  graph.replay();
  BOOST_TEST(sum(seen) == 2000);
  BOOST_TEST(sum(x) == 8000);
}

BOOST_AUTO_TEST_SUITE_END()
