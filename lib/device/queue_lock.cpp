#include "device/queue_lock.hpp"

#include <algorithm>

#include "base/message.hpp"

namespace lacuna::detail {

void QueueSet::add(const BufferPtr& buffer) {
  if (!buffer) return;
  add(buffer->device());
  keep(buffer);
}

void QueueSet::add(Device& other) {
  if (&other == own_) return;
  if (other.ordinal() != own_->ordinal()) {
    const auto name = [](const Device& device) {
      return device.is_cuda() ? text("GPU ", device.ordinal()) : text("the CPU");
    };
    fail<DeviceError>("an operand lives on ", name(other), ", but the current context is on ", name(*own_),
                      "; use a ContextScope, or copy it through to_host()");
  }
  if (!other.is_cuda()) return;
  if (capture_ != nullptr && !capture_->is_foreign()) {
    capture_->order_with(other);
  } else if (std::none_of(others_.begin(), others_.end(),
                          [&](const auto& known) { return known.get() == &other; })) {
    others_.push_back(other.shared_from_this());
  }
}

QueueLock::QueueLock(QueueSet queues) : own_(queues.own_), all_(std::move(queues.others_)) {
  if (all_.empty()) {
    own_->lock();
    return;
  }
  // Every thread locks in address order, so none can deadlock.
  all_.push_back(own_->shared_from_this());
  std::sort(all_.begin(), all_.end());
  try {
    for (; locked_ < all_.size(); ++locked_) all_[locked_]->lock();
    if (const Recording* capture = Recording::active(); capture != nullptr && capture->is_foreign())
      fail<DeviceError>(
          "a stream is being captured, so this statement can't be ordered with another context's stream");
    for (const auto& other : all_) {
      if (other.get() != own_) own_->order_after(*other);
    }
    ordered_ = true;
  } catch (...) {
    leave();
    throw;
  }
}

void QueueLock::leave() noexcept {
  if (all_.empty()) own_->unlock();
  try {
    for (const auto& other : all_) {
      if (ordered_ && other.get() != own_) other->order_after(*own_);
    }
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // The same calls worked a moment ago, so the device has failed, and the next call will report it.
  }
  while (locked_ > 0) all_[--locked_]->unlock();
}

}  // namespace lacuna::detail
