#include "device/recording.hpp"

#include "base/message.hpp"
#include "device/queue_lock.hpp"

namespace lacuna::detail {
namespace {

thread_local Recording* active_recording = nullptr;

class Activation {
 public:
  explicit Activation(Recording* recording) { active_recording = recording; }
  Activation(const Activation&) = delete;
  Activation& operator=(const Activation&) = delete;
  ~Activation() { active_recording = nullptr; }
};

}  // namespace

Recording::Recording(Device& device, std::shared_ptr<const void> owner,
                     const std::function<void()>& statements, CaptureKind kind, Fusion fuse)
    : device_(device), owner_(std::move(owner)), kind_(kind), has_only_tasks_(fuse != nullptr) {
  const QueueLock lock(device_);
  if (active_recording != nullptr) fail<DeviceError>("capture: this thread is already capturing");
  const Activation activation(this);
  try {
    graph_ = device_.record(
        [&] {
          statements();
          begin_work();
        },
        tasks_, kind);
  } catch (const DeviceError&) {
    // The failed move may have ended CUDA's capture, and is then the cause to name.
    if (!has_failed_move_) throw;
  }
  if (has_failed_move_)
    fail<DeviceError>(
        "capture: moving or swapping a container takes a copy here, which failed; there is too little "
        "memory, or the two sparse matrices don't share a pattern");
  // The user's own kernels may lie between any two statements, and can't be launched again.
  if (!std::exchange(has_only_tasks_, false)) return;
  const std::vector<Task> fused = fuse(tasks_);
  if (fused.empty()) return;
  tasks_.clear();
  graph_ = device_.record(
      [&] {
        for (const Task& task : fused) device_.submit(task);
      },
      tasks_, kind);
}

void Recording::note_allocation(const BufferPtr& buffer) {
  keep(buffer);
  allocated_.insert(buffer.get());
}

void Recording::begin_work() {
  has_only_tasks_ = has_only_tasks_ && !is_in_task_ && device_.capture_position() == position_;
  is_in_task_ = true;
}

void Recording::add(Task task) {
  tasks_.push_back(std::move(task));
  is_in_task_ = false;
  if (has_only_tasks_) position_ = device_.capture_position();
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

void Recording::replay() const {
  QueueSet queues(device_);
  for (const auto& other : others_) queues.add(*other);
  const QueueLock lock(std::move(queues));
  device_.require_not_capturing("replay a graph");
  if (const char* happened = broken_condition())
    fail<Error>("replay: since the capture, ", happened, "; capture again");
  for (const Task& task : before_) task();
  graph_();
  for (const Task& task : after_) task();
}

}  // namespace lacuna::detail
