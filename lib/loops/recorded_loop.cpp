#include "loops/recorded_loop.hpp"

#include "device/queue_lock.hpp"
#include "fusion/fusion.hpp"
#include "run/context_state.hpp"

namespace lacuna::detail {

RecordedLoop::RecordedLoop(CaptureKind kind, const std::function<void()>& body, const DensePtr& running) {
  Device& device = current_device();
  const QueueLock lock(device);
  const Recording* outer = device.recording();
  if (outer != nullptr && outer->kind() == CaptureKind::explanation) kind = outer->kind();
  loop_ = bind_loop(std::make_shared<Recording>(device, nullptr, body, kind, fuse_tasks), running);
}

void RecordedLoop::run() {
  Device& device = loop_.body->device();
  const QueueLock lock(device);
  if (Recording* outer = device.recording()) {
    outer->adopt(loop_.body);
    return device.submit(loop_);
  }
  if (loop_.runs == BoundLoop::Runs::in_graph && device.is_cuda() && !graph_) {
    try {
      graph_ = std::make_unique<Recording>(
          device, nullptr, [&] { device.submit(loop_); }, CaptureKind::internal);
    } catch (const DeviceError&) {
      // Another thread can ruin a capture, by waiting for the whole GPU. Any other cause will show again.
      if (!loop_.body->is_internal()) throw;
      return loop_.body->replay_by([&] { loop_.run_from_host(); });
    }
  }
  loop_.body->replay_by([&] { graph_ ? graph_->replay() : loop_(); });
}

}  // namespace lacuna::detail
