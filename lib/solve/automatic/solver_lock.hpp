#pragma once

#include "device/turns.hpp"
#include "run/context_state.hpp"

namespace lacuna::detail {

/// Lets one thread at a time work in a solver, on the context that the solver was made on.
class SolverLock {
 public:
  /// `home` is memory on the solver's queue.
  SolverLock(const BufferPtr& home, const WorkspaceMutex& mutex, const Context& context)
      : queue_lock_(queues(home)), turn_(take_turn(mutex)), scope_(context) {
    ++depth_;
  }
  SolverLock(const SolverLock&) = delete;
  SolverLock& operator=(const SolverLock&) = delete;
  ~SolverLock() { --depth_; }

  /// False inside a solver that serves another, for instance as its preconditioner.
  static bool is_outermost() { return depth_ == 1; }

 private:
  static QueueSet queues(const BufferPtr& home) {
    QueueSet all(current_device());
    if (&current_device() != &home->device())
      current_device().require_not_capturing("use a solver of another context");
    all.add(home);
    return all;
  }

  static inline thread_local int depth_ = 0;
  QueueLock queue_lock_;
  Turn turn_;
  ContextScope scope_;
};

}  // namespace lacuna::detail
