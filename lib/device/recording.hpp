#pragma once

#include <map>
#include <optional>
#include <set>
#include <utility>

#include "device/device.hpp"
#include "device/turns.hpp"
#include "lacuna/base/source_line.hpp"

namespace lacuna::detail {

/// What explain() says about a task.
struct TaskLabel {
  const char* name = nullptr;
  std::string note = {};
};

struct RecordedTask {
  Task task;
  TaskLabel label = {};
  std::vector<StatementPlace> places = {};  // Of the statements that it does.
  const char* waits_to = nullptr;           // Why it needs the host, if it does.
};

/// Recorded statements: their work, the memory that it uses, and the tasks that keep caches up to date around
/// each replay.
class Recording {
 public:
  /// Returns fewer tasks that do the same work.
  using Fusion = std::vector<RecordedTask> (*)(Recording&);

  /// `owner` keeps the device alive, and whatever else the captured work refers to.
  Recording(Device& device, std::shared_ptr<const void> owner, const std::function<void()>& statements,
            CaptureKind kind, Fusion fuse = nullptr);

  /// For a foreign capture. It is this thread's active one until deactivate().
  explicit Recording(Device& device);
  static void deactivate() noexcept;

  /// The one this thread is making, if any.
  static Recording* active();

  /// Runs `work` at once, though this thread is recording. It mustn't need any result of the recorded
  /// statements.
  static void aside(const std::function<void()>& work);

  Device& device() const { return device_; }
  CaptureKind kind() const { return kind_; }
  bool is_foreign() const { return kind_ == CaptureKind::foreign; }
  bool is_internal() const { return kind_ == CaptureKind::internal || kind_ == CaptureKind::solver_step; }
  bool makes_graph() const { return kind_ <= CaptureKind::foreign; }
  bool is_stale() const { return broken_condition() != nullptr; }

  const std::vector<RecordedTask>& tasks() const { return tasks_; }

  void replay() const { replay_by(graph_); }

  /// `work` runs the tasks, any number of times.
  void replay_by(const Task& work) const;

  /// These two surround the launches of one task.
  void begin_work();
  void add(Task task);

  // These throw DeviceError with the statement's line, the first unless this kind of recording can hold the
  // task.
  void add_waiting(const char* what, Task task);
  [[noreturn]] void refuse(const char* what);

  struct Refusal {
    const char* what;  // That the statement had to do.
    StatementPlace place;
  };

  /// The last one, in these statements or in a loop among them.
  std::optional<Refusal> take_refusal() { return std::exchange(refusal_, std::nullopt); }

  /// Takes on what a loop inside these statements needs.
  void adopt(const std::shared_ptr<const Recording>& inner);

  void keep(std::shared_ptr<const void> memory);
  void note_allocation(const BufferPtr& buffer) { allocated_.emplace(buffer.get(), buffer); }
  bool has_allocated(const Buffer& buffer) const { return allocated_.contains(&buffer); }

  /// The buffers that only the recorded statements use. Nobody can see what is left in them.
  std::vector<const Buffer*> private_buffers() const;

  /// A container had to be copied for a move, and couldn't be. The capture then throws at its end.
  void note_failed_move() noexcept { has_failed_move_ = true; }

  /// Call it before a container gets other storage. An explanation changes no container, so it puts that
  /// back.
  template <class State>
  void save(const std::shared_ptr<State>& state) {
    if (kind_ == CaptureKind::explanation) undo_.push_back([state, old = *state] { *state = old; });
  }

  void order_with(Device& other) { others_.insert(other.shared_from_this()); }
  void share(const WorkspaceMutex& workspace);
  void before_replay(Task task) { before_.push_back(std::move(task)); }
  void after_replay(Task task) { after_.push_back(std::move(task)); }

  /// Nothing runs between a loop's iterations, so `statements` are recorded at the end of its body.
  void between_iterations(Task statements) { between_.push_back(std::move(statements)); }

  /// If this is a loop's body, `statements` are recorded before that loop, in the recording that adopts it.
  void on_entry(Task statements) { on_entry_.push_back(std::move(statements)); }

  /// If `holds` becomes false, a replay throws an error that says what has `happened`.
  void require(std::function<bool()> holds, const char* happened) {
    conditions_.emplace_back(std::move(holds), happened);
  }

  TaskLabel label;  // For the tasks that are added next.

 private:
  void list(const std::function<void()>& statements);
  void capture(const std::function<void()>& statements);
  void undo();
  void abandon(Recording* outer);
  const char* broken_condition() const;

  Device& device_;
  std::shared_ptr<const void> owner_;
  CaptureKind kind_;
  std::set<std::shared_ptr<const void>> kept_;
  std::map<const void*, BufferPtr> allocated_;
  bool has_failed_move_ = false;
  std::optional<Refusal> refusal_;
  std::set<std::shared_ptr<Device>> others_;
  std::vector<WorkspaceMutex> workspaces_;
  std::vector<RecordedTask> tasks_;
  // Whether the tasks are all that was captured, so that they can be captured again.
  bool has_only_tasks_ = true;
  bool is_in_task_ = false;
  std::uint64_t position_ = 0;
  std::vector<Task> before_;
  std::vector<Task> after_;
  std::vector<Task> between_;
  std::vector<Task> on_entry_;
  std::vector<Task> undo_;
  std::vector<std::pair<std::function<bool()>, const char*>> conditions_;
  Task graph_;
};

}  // namespace lacuna::detail
