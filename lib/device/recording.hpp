#pragma once

#include <memory>
#include <set>
#include <vector>

#include "device/device.hpp"

namespace lacuna::detail {

/// A capture: its work, the memory that it uses, and the tasks that keep caches up to date around each
/// replay.
class Recording {
 public:
  /// Returns fewer tasks that do the same work, or an empty list if none can be joined.
  using Fusion = std::vector<Task> (*)(const std::vector<Task>&);

  /// `owner` keeps the device alive, and whatever else the captured work refers to.
  Recording(Device& device, std::shared_ptr<const void> owner, const std::function<void()>& statements,
            CaptureKind kind, Fusion fuse = nullptr);

  /// For a foreign capture. It is this thread's active one until deactivate().
  explicit Recording(Device& device);
  static void deactivate() noexcept;

  /// The one this thread is making, if any.
  static Recording* active();

  Device& device() const { return device_; }
  bool is_foreign() const { return kind_ == CaptureKind::foreign; }
  bool is_internal() const { return kind_ == CaptureKind::internal; }
  bool is_stale() const { return broken_condition() != nullptr; }
  void replay() const;

  /// These two surround the launches of one task.
  void begin_work();
  void add(Task task);

  void keep(std::shared_ptr<const void> memory) { kept_.insert(std::move(memory)); }
  void note_allocation(const BufferPtr& buffer);
  bool has_allocated(const Buffer& buffer) const { return allocated_.contains(&buffer); }
  /// A container had to be copied for a move, and couldn't be. The capture then throws at its end.
  void note_failed_move() noexcept { has_failed_move_ = true; }
  void order_with(Device& other) { others_.insert(other.shared_from_this()); }
  void before_replay(Task task) { before_.push_back(std::move(task)); }
  void after_replay(Task task) { after_.push_back(std::move(task)); }

  /// If `holds` becomes false, a replay throws an error that says what has `happened`.
  void require(std::function<bool()> holds, const char* happened) {
    conditions_.emplace_back(std::move(holds), happened);
  }

 private:
  const char* broken_condition() const;

  Device& device_;
  std::shared_ptr<const void> owner_;
  CaptureKind kind_;
  std::set<std::shared_ptr<const void>> kept_;
  std::set<const Buffer*> allocated_;
  bool has_failed_move_ = false;
  std::set<std::shared_ptr<Device>> others_;
  std::vector<Task> tasks_;
  // Whether the tasks are all that was captured, so that they can be captured again.
  bool has_only_tasks_ = false;
  bool is_in_task_ = false;
  std::uint64_t position_ = 0;
  std::vector<Task> before_;
  std::vector<Task> after_;
  std::vector<std::pair<std::function<bool()>, const char*>> conditions_;
  Task graph_;
};

}  // namespace lacuna::detail
