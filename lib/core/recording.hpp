#pragma once

#include <memory>
#include <set>
#include <vector>

#include "core/device.hpp"
#include "lacuna/core/context.hpp"

namespace lacuna::detail {

/// A capture: the work, the memory it uses, and what keeps caches right around each replay.
class Recording {
 public:
  Recording(Context context, const std::function<void()>& statements);

  /// The one this thread is making, if any.
  static Recording* active();

  Device& device() const;
  void replay() const;

  void add(Task task) { tasks_.push_back(std::move(task)); }
  void keep(std::shared_ptr<const void> memory) { kept_.insert(std::move(memory)); }
  void order_with(Device& other) { others_.insert(other.shared_from_this()); }
  void before_replay(Task task) { before_.push_back(std::move(task)); }
  void after_replay(Task task) { after_.push_back(std::move(task)); }

 private:
  Context context_;
  std::set<std::shared_ptr<const void>> kept_;
  std::set<std::shared_ptr<Device>> others_;
  std::vector<Task> tasks_;
  std::vector<Task> before_;
  std::vector<Task> after_;
  Task graph_;
};

}  // namespace lacuna::detail
