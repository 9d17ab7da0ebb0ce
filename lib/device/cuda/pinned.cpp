#include "device/pinned.hpp"

#include "device/cuda/thread_state.hpp"
#include "device/queue_lock.hpp"

namespace lacuna::detail {

std::shared_ptr<char> pinned_memory(Device& device, Index bytes) {
  if (!device.is_cuda() || bytes == 0) return nullptr;
  const QueueLock lock(device);
  const RelaxedCapture relaxed;
  void* data = nullptr;
  check(cudaHostAlloc(&data, static_cast<std::size_t>(bytes), cudaHostAllocPortable),
        "allocating pinned memory");
  return {static_cast<char*>(data), [context = context_for(device.ordinal())](char* pinned) {
            const ContextGuard guard(context);
            const RelaxedCapture relaxed_free;
            cudaFreeHost(pinned);  // It fails only once the runtime is gone.
          }};
}

}  // namespace lacuna::detail
