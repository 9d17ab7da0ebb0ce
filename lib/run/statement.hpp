#pragma once

#include "run/context_state.hpp"

namespace lacuna::detail {

/// One statement on the current context. Give it a goal and add that goal's operands to the frame; then plan
/// it.
class Statement {
 public:
  explicit Statement(const Tree& tree) : context_(current_state()), frame(tree, *context_.backend) {}

  /// From the cache if it can. The statement then holds its queues until it is destroyed.
  const Plan& plan();

  /// Steps from the first that writes the destination are all bound before any runs, so a refusal changes
  /// nothing. With `operands`, a pass may be remembered under them.
  void run(const RecentPasses::Operands* operands = nullptr);

  /// Plans anew, since a kept plan may give reasons that are out of date.
  std::string explain();

 private:
  QueueSet queues() const;
  void lock_queues();

  ContextState& context_;
  std::optional<QueueLock> queue_lock_;
  PlanPtr plan_;

 public:
  Frame frame;
  Goal goal;
};

}  // namespace lacuna::detail
