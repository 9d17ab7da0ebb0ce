#include "device/threads.hpp"

#include <atomic>

#include "device/host_pool.hpp"
#include "support/support.hpp"

BOOST_AUTO_TEST_SUITE(host_threads_and_memory)

BOOST_AUTO_TEST_CASE(each_task_runs_once_on_an_allowed_thread) {
  for (const int most_threads : {1, 2, 100}) {
    const int allowed = std::min(most_threads, la::detail::thread_count());
    std::vector<std::atomic<int>> runs(1000);
    la::detail::share_tasks(
        std::ssize(runs), [&](la::Index task, int thread) { runs[task] += thread < allowed ? 1 : 2; },
        most_threads);
    BOOST_TEST(std::ranges::all_of(runs, [](int count) { return count == 1; }));
  }
}

BOOST_AUTO_TEST_CASE(a_task_may_throw) {
  const auto work = [](la::Index task, int /*thread*/) {
    if (task == 77) throw std::range_error("in a task");
  };
  BOOST_TEST(throws<std::range_error>([&] { la::detail::share_tasks(100, work); }, "in a task"));
}

BOOST_AUTO_TEST_CASE(rows_are_shared_by_their_entries) {
  // The first tenth of the rows has 99 entries each, and the others have none.
  std::vector<std::int32_t> offsets(1001);
  for (int row = 0; row <= 1000; ++row) offsets[row] = 99 * std::min(row, 100);
  const la::detail::CsrView csr{1000, 1000, offsets.back(), {offsets.data(), false}};
  BOOST_TEST(row_cut(csr, 0, 2) == 0);
  BOOST_TEST(row_cut(csr, 1, 2) == 55);
  BOOST_TEST(row_cut(csr, 1, 2, 16) == 64);
  BOOST_TEST(row_cut(csr, 2, 2, 16) == 1000);
}

BOOST_AUTO_TEST_CASE(a_freed_block_is_reused_only_if_it_fits) {
  constexpr std::size_t size = 8 << 20;
  la::detail::HostPool pool;
  void* block = pool.acquire(size);
  pool.release(block, size);
  for (const std::size_t bytes : {2 * size, size / 4, size - 100}) {
    void* other = pool.acquire(bytes);
    BOOST_TEST((other == block) == (bytes == size - 100));
    pool.release(other, bytes);
  }
}

BOOST_AUTO_TEST_SUITE_END()
