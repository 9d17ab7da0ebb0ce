#pragma once

#include "run/context_state.hpp"

namespace lacuna::detail {

/// One statement on the current context. Give it a goal and add that goal's operands to the frame; then plan
/// it.
class Statement {
 public:
  explicit Statement(const Tree& tree) : context_(current_state()), frame(tree, *context_.backend) {}

  /// Takes the plan from the cache if it is there. The statement then locks its queues until it is destroyed.
  const PlanPtr& plan();

  /// All steps from the first that writes the destination are bound before any of them runs, so a failure
  /// leaves the destination unchanged. With `operands`, the pass may be remembered in RecentPasses.
  void run(const RecentPasses::Operands* operands = nullptr);

  /// Plans anew, since a kept plan may give reasons that are out of date.
  std::string explain();

 private:
  QueueSet queues() const;
  void lock_queues();
  void run_steps(const RecentPasses::Operands* operands);
  void explain_steps(Recording& explanation);

  ContextState& context_;
  std::optional<QueueLock> queue_lock_;
  PlanPtr plan_;

 public:
  Frame frame;
  Goal goal;
};

}  // namespace lacuna::detail
