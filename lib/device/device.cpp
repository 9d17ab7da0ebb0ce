#include "device/device.hpp"

#include "base/message.hpp"
#include "device/deferred_error.hpp"
#include "device/recording.hpp"
#include "device/rehearsal.hpp"

namespace lacuna::detail {

Buffer::~Buffer() {
  if (owned_bytes_ == 0) return;
  device_->release(data_, owned_bytes_);
  device_->counters.live_bytes -= owned_bytes_;
}

void* Device::acquire_within_limit(Index bytes) {
  if (hooks.allocations_left != TestHooks::unlimited && hooks.allocations_left-- <= 0) return nullptr;
  return bytes > hooks.memory_limit - counters.live_bytes ? nullptr : acquire(bytes);
}

BufferPtr Device::allocate(Index count, Index element_bytes) {
  Index bytes = 0;
  if (__builtin_mul_overflow(count, element_bytes, &bytes)) {
    fail<OutOfMemory>(count, " elements of ", element_bytes, " bytes don't fit in any memory");
  }
  BufferPtr buffer = borrow(nullptr);
  if (bytes == 0) return buffer;
  buffer->data_ = acquire_within_limit(bytes);
  if (buffer->data_ == nullptr) {
    empty_caches();
    buffer->data_ = acquire_within_limit(bytes);
  }
  if (buffer->data_ == nullptr) {
    fail<OutOfMemory>(info_.name, " has no room for ", bytes, " more bytes; this context holds ",
                      counters.live_bytes.load());
  }
  buffer->owned_bytes_ = bytes;
  ++counters.allocations;
  const Index live = counters.live_bytes += bytes;
  if (live > counters.peak_bytes) counters.peak_bytes = live;
  if (Recording* capture = recording()) capture->note_allocation(buffer);
  return buffer;
}

BufferPtr Device::borrow(const void* data) {
  return std::make_shared<Buffer>(shared_from_this(), const_cast<void*>(data), 0);
}

BufferPtr Device::stage(const void* data, Index bytes) {
  if (bytes == 0 || can_read(data)) return borrow(data);
  BufferPtr copy = allocate(bytes, 1);
  transfer(copy->data(), data, bytes);
  return copy;
}

void Device::add_cache(std::weak_ptr<const Cache> cache) {
  const std::scoped_lock lock(caches_mutex_);
  if (caches_.size() == caches_.capacity())
    std::erase_if(caches_, [](const auto& old) { return old.expired(); });
  caches_.push_back(std::move(cache));
}

void Device::empty_caches() {
  std::vector<std::weak_ptr<const Cache>> caches;
  {
    const std::scoped_lock lock(caches_mutex_);
    caches.swap(caches_);
  }
  for (const auto& weak : caches) {
    if (const auto cache = weak.lock()) cache->evict();
  }
}

void Device::release_memory() {
  require_not_capturing("release memory");
  empty_caches();
  trim();
}

void Device::transfer(void* to, const void* from, Index bytes) {
  if (bytes == 0) return;
  require_not_capturing("wait for the device");
  copy(to, from, bytes);
  wait();
}

void Device::wait() {
  require_not_capturing("wait for the device");
  ++counters.waits;
  synchronize();
  throw_deferred_error(*this);
}

Recording* Device::recording() const {
  Recording* active = Recording::active();
  return active != nullptr && &active->device() == this ? active : nullptr;
}

void Device::require_not_capturing(const char* what) const {
  if (Recording* capture = recording()) capture->refuse(what);
  if (Rehearsal* rehearsal = Rehearsal::active()) rehearsal->note_host_work();
}

void Device::analyse(const char* what, const std::function<void()>& work) const {
  if (recording() != nullptr && recording()->kind() == CaptureKind::explanation)
    return Recording::aside(work);
  require_not_capturing(what);
  work();
}

void Device::submit_waiting(const char* what, Task work) {
  if (Recording* capture = recording()) return capture->add_waiting(what, std::move(work));
  require_not_capturing(what);
  work();
}

bool Device::begin_captured_work() const {
  recording()->begin_work();
  return is_cuda() && recording()->makes_graph();  // A CUDA stream records the launches itself.
}

void Device::add_to_capture(Task task) const { recording()->add(std::move(task)); }

Task in_sequence(std::vector<Task> tasks) {
  if (tasks.size() == 1) return std::move(tasks.front());
  return [tasks = std::move(tasks)] {
    for (const Task& task : tasks) task();
  };
}

}  // namespace lacuna::detail
