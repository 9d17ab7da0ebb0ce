#pragma once

#include <memory>
#include <set>
#include <vector>

#include "device/device.hpp"

namespace lacuna::detail {

/// A capture: the work, the memory it uses, and what keeps caches right around each replay.
class Recording {
 public:
  /// `owner` keeps the device alive, and whatever else the captured work refers to.
  Recording(Device& device, std::shared_ptr<const void> owner, const std::function<void()>& statements);

  /// The one this thread is making, if any.
  static Recording* active();

  Device& device() const { return device_; }
  void replay() const;

  void add(Task task) { tasks_.push_back(std::move(task)); }
  void keep(std::shared_ptr<const void> memory) { kept_.insert(std::move(memory)); }
  void order_with(Device& other) { others_.insert(other.shared_from_this()); }
  void before_replay(Task task) { before_.push_back(std::move(task)); }
  void after_replay(Task task) { after_.push_back(std::move(task)); }

 private:
  Device& device_;
  std::shared_ptr<const void> owner_;
  std::set<std::shared_ptr<const void>> kept_;
  std::set<std::shared_ptr<Device>> others_;
  std::vector<Task> tasks_;
  std::vector<Task> before_;
  std::vector<Task> after_;
  Task graph_;
};

}  // namespace lacuna::detail
