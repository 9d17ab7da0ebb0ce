#pragma once

#include <vector>

#include "device/recording.hpp"

namespace lacuna::detail {

/// The queues that a statement touches: its own, and those its operands were made on.
class QueueSet {
 public:
  explicit QueueSet(Device& own) : own_(&own), capture_(own.recording()) {}

  /// Throws if the buffer is in another memory space. A capture keeps it alive.
  void add(const BufferPtr& buffer);
  void add(Device& other);

  /// A capture keeps it alive.
  template <class T>
  void keep(const std::shared_ptr<T>& memory) {
    if (capture_ != nullptr) capture_->keep(memory);
  }

 private:
  friend class QueueLock;
  Device* own_;
  Recording* capture_;
  std::vector<std::shared_ptr<Device>> others_;
};

/// Locks the queues while a statement is enqueued. The statement's own queue first waits for the others, and
/// they wait for it afterwards, so all uses of a buffer are ordered on the queue that will free it.
class QueueLock {
 public:
  explicit QueueLock(Device& device) : QueueLock(QueueSet(device)) {}
  explicit QueueLock(QueueSet queues);
  QueueLock(const QueueLock&) = delete;
  QueueLock& operator=(const QueueLock&) = delete;
  ~QueueLock() { leave(); }

 private:
  void leave() noexcept;

  Device* own_;
  std::vector<std::shared_ptr<Device>> all_;  // Empty if the own queue is the only one.
  std::size_t locked_ = 0;
  bool ordered_ = false;
};

}  // namespace lacuna::detail
