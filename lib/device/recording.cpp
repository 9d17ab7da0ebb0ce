#include "device/recording.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "device/queue_lock.hpp"

namespace lacuna::detail {
namespace {

thread_local Recording* active_recording = nullptr;

class Activation {
 public:
  explicit Activation(Recording* recording) : outer_(std::exchange(active_recording, recording)) {}
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  ~Activation() { active_recording = outer_; }

 private:
  Recording* outer_;
};

constexpr const char* users_kernels = "your own kernels or copies";

}  // namespace

Recording::Recording(Device& device, std::shared_ptr<const void> owner,
                     const std::function<void()>& statements, CaptureKind kind, Fusion fuse)
    : device_(device), owner_(std::move(owner)), kind_(kind) {
  const QueueLock lock(device_);
  Recording* outer = active_recording;  // Only the lock notices a foreign capture.
  if (outer != nullptr && (makes_graph() || (kind == CaptureKind::explanation && outer->kind_ != kind)))
    fail<DeviceError>("capture: this thread is already capturing");
  if (outer != nullptr && outer->is_foreign())
    fail<DeviceError>(
        "a loop or an iterative solver can't be part of a capture that you began through CUDA; use "
        "capture()");
  try {
    makes_graph() ? capture(statements) : list(statements);
  } catch (const DeviceError&) {
    abandon(outer);
    // The failed move may have ended CUDA's capture, and is then the cause to name.
    if (!has_failed_move_) throw;
  } catch (...) {
    abandon(outer);
    throw;
  }
  if (outer != nullptr) std::ranges::move(std::exchange(undo_, {}), std::back_inserter(outer->undo_));
  undo();
  if (has_failed_move_)
    fail<DeviceError>(
        "capture: moving or swapping a container takes a copy here, which failed; there is too little "
        "memory, or the two sparse matrices don't share a pattern");
  // In a graph, the user's own kernels may lie between any two statements, and can't be launched again.
  if (fuse == nullptr || !has_only_tasks_) return;
  std::vector<RecordedTask> fused = fuse(*this);
  if (makes_graph()) {
    tasks_.clear();
    capture([&] {
      for (const RecordedTask& each : fused) device_.submit(each.task);
    });
  }
  tasks_ = std::move(fused);
}

void Recording::capture(const std::function<void()>& statements) {
  const Activation activation(this);
  position_ = 0;
  graph_ = device_.record(
      [&] {
        statements();
        begin_work();
      },
      kind_);
  if (graph_) return;
  std::vector<Task> all(tasks_.size());
  std::ranges::transform(tasks_, all.begin(), &RecordedTask::task);
  graph_ = in_sequence(std::move(all));
}

void Recording::list(const std::function<void()>& statements) {
  const auto record = [&] {
    const Activation activation(this);
    statements();
    // The body has caught it, and so left out what a plain iteration would do.
    if (kind_ == CaptureKind::loop_body && refusal_) refuse(refusal_->what);
    for (const Task& task : std::vector<Task>(between_)) task();
    begin_work();
  };
  kind_ == CaptureKind::solver_step ? record() : device_.watch(record);
}

void Recording::undo() {
  for (; !undo_.empty(); undo_.pop_back()) undo_.back()();
}

void Recording::abandon(Recording* outer) {
  undo();
  if (outer != nullptr) outer->refusal_ = refusal_;
}

void Recording::share(const WorkspaceMutex& workspace) {
  if (std::ranges::count(workspaces_, workspace) == 0) workspaces_.push_back(workspace);
}

void Recording::aside(const std::function<void()>& work) {
  if (active_recording == nullptr) return work();
  Device& device = active_recording->device();
  const Activation activation(nullptr);
  device.interrupt_capture(work);
}

void Recording::keep(std::shared_ptr<const void> memory) {
  if (!allocated_.contains(memory.get())) kept_.insert(std::move(memory));
}

std::vector<const Buffer*> Recording::private_buffers() const {
  std::vector<const Buffer*> found;
  for (const auto& [address, buffer] : allocated_) {
    if (buffer.use_count() == 1 && !buffer->is_lent()) found.push_back(buffer.get());
  }
  return found;
}

void Recording::begin_work() {
  if (makes_graph()) {
    const bool has_foreign_work = !is_foreign() && !is_in_task_ && device_.capture_position() != position_;
    if (has_foreign_work) tasks_.push_back({{}, {users_kernels}});
    has_only_tasks_ = has_only_tasks_ && !is_in_task_ && !has_foreign_work;
    is_in_task_ = true;
  } else if (Task work = kind_ != CaptureKind::solver_step ? device_.take_foreign_work() : Task()) {
    tasks_.push_back({std::move(work), {users_kernels}});
  }
}

void Recording::add(Task task) {
  tasks_.push_back({std::move(task), label, {StatementPlace::current()}});
  is_in_task_ = false;
  if (makes_graph() && !is_foreign()) position_ = device_.capture_position();
}

void Recording::add_waiting(const char* what, Task task) {
  if (kind_ != CaptureKind::solver_step && kind_ != CaptureKind::explanation) refuse(what);
  begin_work();
  add(std::move(task));
  tasks_.back().waits_to = what;
}

void Recording::refuse(const char* what) {
  refusal_ = {what, StatementPlace::current()};
  const bool is_loop = kind_ == CaptureKind::loop_body;
  fail<DeviceError>(is_loop ? "iterate" : "capture", ": the statement", StatementPlace::current().text(),
                    " has to ", what, ", which a graph can't do; move it before the ",
                    is_loop ? "loop" : "capture");
}

void Recording::adopt(const std::shared_ptr<const Recording>& inner) {
  keep(inner);
  for (const Task& task : inner->on_entry_) task();
  const auto append = [](auto& to, const auto& from) { to.insert(to.end(), from.begin(), from.end()); };
  append(before_, inner->before_);
  append(after_, inner->after_);
  append(between_, inner->between_);
  append(conditions_, inner->conditions_);
  for (const WorkspaceMutex& workspace : inner->workspaces_) share(workspace);
  others_.insert(inner->others_.begin(), inner->others_.end());
}

Recording::Recording(Device& device) : device_(device), kind_(CaptureKind::foreign) {
  active_recording = this;
}

void Recording::deactivate() noexcept { active_recording = nullptr; }

const char* Recording::broken_condition() const {
  for (const auto& [holds, happened] : conditions_) {
    if (!holds()) return happened;
  }
  return nullptr;
}

Recording* Recording::active() { return active_recording; }

void Recording::replay_by(const Task& work) const {
  QueueSet queues(device_);
  for (const auto& other : others_) queues.add(*other);
  const QueueLock lock(std::move(queues));
  if (kind_ == CaptureKind::requested || device_.recording() != nullptr)
    device_.require_not_capturing("replay a graph");
  const std::vector<Turn> turns = take_turns(workspaces_);
  if (const char* happened = broken_condition())
    fail<Error>("replay: since the capture, ", happened, "; capture again");
  for (const Task& task : before_) task();
  work();
  for (const Task& task : after_) task();
}

}  // namespace lacuna::detail
