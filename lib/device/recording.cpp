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
                     const std::function<void()>& statements)
    : device_(device), owner_(std::move(owner)) {
  if (active_recording != nullptr) fail<DeviceError>("capture: this thread is already capturing");
  const QueueLock lock(device_);
  const Activation activation(this);
  graph_ = device_.record(statements, tasks_);
}

Recording* Recording::active() { return active_recording; }

void Recording::replay() const {
  device_.require_not_capturing("replay a graph");
  QueueSet queues(device_);
  for (const auto& other : others_) queues.add(*other);
  const QueueLock lock(std::move(queues));
  for (const Task& task : before_) task();
  graph_();
  for (const Task& task : after_) task();
}

}  // namespace lacuna::detail
