#include "device/foreign_stream.hpp"

#include "device/cuda/cuda_device.hpp"
#include "device/queue_lock.hpp"

namespace lacuna::detail {
namespace {

void order_streams(Device& device, cudaStream_t foreign, bool is_foreign_first) {
  if (!device.is_cuda()) return;
  const QueueLock lock(device);
  Owned<cudaEvent_t, cudaEventDestroy> event;
  check(cudaEventCreateWithFlags(event.put(), cudaEventDisableTiming), "making an event");
  check(cudaEventRecord(event.get(), is_foreign_first ? foreign : device.stream()), "ordering streams");
  check(cudaStreamWaitEvent(is_foreign_first ? device.stream() : foreign, event.get()), "ordering streams");
}

}  // namespace

void wait_for_stream(Device& device, CUstream_st* foreign) { order_streams(device, foreign, true); }
void make_stream_wait(Device& device, CUstream_st* foreign) { order_streams(device, foreign, false); }

void wait_for_all_streams(Device& device) {
  if (!device.is_cuda()) return;
  const QueueLock lock(device);
  check(cudaDeviceSynchronize(), "waiting for other libraries' streams");
}

}  // namespace lacuna::detail
