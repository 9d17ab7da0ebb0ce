#pragma once

#include <limits>

#include "lacuna/kernels/sparse_views.hpp"

// How the CPU's threads share work. Tasks are cut by the problem alone, so no result depends on the threads.
namespace lacuna::detail {

/// Enough to balance a large machine, and few enough that their partial sums fit on the stack.
inline constexpr Index most_tasks = 256;

/// How many threads share_tasks may use.
int thread_count();

using TaskFunction = void (*)(const void* work, Index task, int thread);
void run_tasks(Index tasks, int most_threads, const void* work, TaskFunction call);

/// Calls work(task, thread) for each task, in any order. `thread` is below both `most_threads` and
/// thread_count(). What a task throws is thrown here. It allocates nothing.
template <class Work>
void share_tasks(Index tasks, const Work& work, int most_threads = std::numeric_limits<int>::max()) {
  run_tasks(tasks, most_threads, &work,
            [](const void* own, Index task, int thread) { (*static_cast<const Work*>(own))(task, thread); });
}

/// One for each `grain` of the cost, within the limits.
inline Index task_count(Index cost, Index grain) {
  return greater<Index>(lesser(cost / grain, most_tasks), 1);
}

/// Where a task starts, if `tasks` of them share `count` items evenly.
inline Index even_cut(Index count, Index task, Index tasks) {
  return count / tasks * task + count % tasks * task / tasks;
}

/// The same for rows, shared by their number and their entries together. A cut is a multiple of `granule`.
Index row_cut(const CsrView& csr, Index task, Index tasks, Index granule = 1);

/// Calls work(first row, end row, thread) for runs of rows, with `grain` entries and rows or more in each.
template <class Work>
void share_rows(const CsrView& csr, Index grain, const Work& work,
                int most_threads = std::numeric_limits<int>::max()) {
  const Index tasks = task_count(csr.nnz + csr.rows, grain);
  share_tasks(
      tasks,
      [&](Index task, int thread) { work(row_cut(csr, task, tasks), row_cut(csr, task + 1, tasks), thread); },
      most_threads);
}

/// While it lives, this thread's loops and its calls of the BLAS use no other.
class OneThread {
 public:
  OneThread();
  OneThread(const OneThread&) = delete;
  OneThread& operator=(const OneThread&) = delete;
  ~OneThread();

 private:
  int before_ = thread_count();
};

}  // namespace lacuna::detail
