#include "device/threads.hpp"

#include <omp.h>

#include <array>
#include <atomic>
#include <exception>

namespace lacuna::detail {
namespace {

/// Each thread starts on a run of tasks of its own, whose data its cache may still hold, and then helps with
/// the others'.
class TaskRuns {
 public:
  TaskRuns(Index tasks, int threads) : count_(lesser(threads, most_runs)) {
    for (int k = 0; k < count_; ++k) runs_[k] = {even_cut(tasks, k, count_), even_cut(tasks, k + 1, count_)};
  }

  /// Returns how many tasks this thread took.
  Index work_off(int thread, const void* work, TaskFunction call) {
    Index done = 0;
    for (int k = 0; k < count_; ++k) {
      Run& run = runs_[(thread + k) % count_];
      const std::atomic_ref next(run.next);
      for (Index task = 0; next < run.end && (task = next++) < run.end; ++done) call(work, task, thread);
    }
    return done;
  }

 private:
  static constexpr int most_runs = 64;
  struct alignas(64) Run {
    Index next;
    Index end;
  };

  int count_;
  std::array<Run, most_runs> runs_;
};

/// An OpenMP region ends only once all its threads have had a core, which on a busy machine takes
/// milliseconds. So once regions have lost more time than they gained, the team is halved for a while.
class TeamSize {
 public:
  int within(int wanted, double now) {
    if (limit_ < wanted && now >= until_) set_limit(2 * limit_, now);
    return lesser(wanted, limit_);
  }

  void note(int threads, double gain, double now) {
    credit_ = lesser(credit_ + gain, most_credit);
    if (credit_ >= 0) return;
    pause_ = lesser(-credit_ * pause_per_loss, longest_pause);
    credit_ = 0;
    set_limit(threads / 2, now);
  }

 private:
  // In seconds. The credit covers two of the scheduler's time slices, so that one interruption changes
  // nothing.
  static constexpr double most_credit = 0.008;
  static constexpr double longest_pause = 1;
  static constexpr double pause_per_loss = 16;  // So trying again wastes a sixteenth of the time at most.

  void set_limit(int limit, double now) {
    limit_ = limit;
    until_ = now + pause_;
  }

  int limit_ = std::numeric_limits<int>::max();
  double credit_ = most_credit;
  double pause_ = 0;
  double until_ = 0;
};

}  // namespace

int thread_count() { return omp_get_max_threads(); }

void run_tasks(Index tasks, int most_threads, const void* work, TaskFunction call) {
  thread_local TeamSize team;
  // libgomp ends the workers that a smaller team leaves out, so a few tasks still get the whole team.
  const bool may_share = tasks > 1 && most_threads > 1 && omp_in_parallel() == 0;
  const double start = may_share ? omp_get_wtime() : 0;
  const int threads = may_share ? team.within(thread_count(), start) : 1;
  if (threads == 1) {
    for (Index task = 0; task < tasks; ++task) call(work, task, 0);
    return;
  }
  const int working = static_cast<int>(lesser<Index>(tasks, lesser(threads, most_threads)));
  TaskRuns runs(tasks, working);
  std::exception_ptr thrown;
  double seconds_per_task = HUGE_VAL;  // Of the fastest thread, which nothing interrupted.
  double busy_seconds = 0;
#pragma omp parallel num_threads(threads) reduction(min : seconds_per_task) reduction(+ : busy_seconds)
  if (const int thread = omp_get_thread_num(); thread < working) {
    try {
      const double begin = omp_get_wtime();
      const Index done = runs.work_off(thread, work, call);
      busy_seconds = omp_get_wtime() - begin;
      if (done > 0) seconds_per_task = busy_seconds / static_cast<double>(done);
    } catch (...) {  // A user's functor may throw, and nothing may leave a parallel region.
#pragma omp critical(lacuna_thrown)
      thrown = std::current_exception();
    }
  }
  if (thrown) std::rethrow_exception(thrown);
  const double end = omp_get_wtime();
  // Uneven tasks make the fastest thread's pace too hopeful, but one thread is never much faster than all.
  const double alone = lesser(busy_seconds, 2 * seconds_per_task * static_cast<double>(tasks));
  team.note(threads, alone - (end - start), end);
}

Index row_cut(const CsrView& csr, Index task, Index tasks, Index granule) {
  if (task == 0 || task == tasks) return task == 0 ? 0 : csr.rows;
  const Index before = even_cut(csr.nnz + csr.rows, task, tasks);
  return granule * partition_point(0, csr.rows / granule,
                                   [&](Index k) { return csr.offsets[k * granule] + k * granule < before; });
}

OneThread::OneThread() { omp_set_num_threads(1); }

OneThread::~OneThread() { omp_set_num_threads(before_); }

}  // namespace lacuna::detail
