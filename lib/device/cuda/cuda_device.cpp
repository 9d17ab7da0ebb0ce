#include "device/cuda/cuda_device.hpp"

#include <algorithm>
#include <map>

#include "device/after_captures.hpp"
#include "device/cuda/foreign_capture.hpp"
#include "device/fork.hpp"

namespace lacuna::detail {
namespace {

// Scalars are recycled here, since the pool takes about a microsecond to give or take one.
constexpr Index small_block_bytes = 256;
constexpr std::size_t most_small_blocks = 256;

/// It lasts as long as the process. CUDA's default pool is left as the user set it up.
cudaMemPool_t pool_of(int ordinal) {
  static std::mutex mutex;
  static auto* const pools = new std::map<int, cudaMemPool_t>;
  const std::scoped_lock lock(mutex);
  cudaMemPool_t& pool = (*pools)[ordinal];
  if (pool != nullptr) return pool;
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {cudaMemLocationTypeDevice, ordinal};
  check(cudaMemPoolCreate(&pool, &properties), "making a memory pool");
  std::uint64_t keep_everything = ~std::uint64_t{0};
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_everything),
        "making a memory pool");
  return pool;
}

}  // namespace

CudaDevice::CudaDevice(DeviceInfo info, int ordinal, cudaStream_t stream)
    : Device(std::move(info), ordinal), context_(context_for(ordinal)) {
  const ContextGuard guard(context_);
  guard.require();
  const RelaxedCapture relaxed;
  if (this->info().has_memory_pools) pool_ = pool_of(ordinal);
  // A blocking stream, so that kernels on the default stream are ordered with statements.
  if (stream == nullptr) check(cudaStreamCreate(own_stream_.put()), "making a stream");
  main_ = trunk_ = active_ = stream != nullptr ? stream : own_stream_.get();
  for (Stream* own : {&setup_, &private_})
    check(cudaStreamCreateWithFlags(own->put(), cudaStreamNonBlocking), "making a stream");
  check(cudaEventCreateWithFlags(event_.put(), cudaEventDisableTiming), "making an event");
  small_blocks_.reserve(most_small_blocks);
}

CudaDevice::~CudaDevice() {
  for (const auto* blocks : {&small_blocks_, &freed_while_capturing_}) {
    for (void* block : *blocks) free_now(block);
  }
}

void CudaDevice::enter() {
  guard_.emplace(context_).require();
  if (!is_capturing(main_)) {
    if (has_deferred_frees_) set_capturing(false);
    run_delayed_destructions();
  } else if (Recording::active() == nullptr) {
    serves_foreign_graphs_ = true;
    foreign_ = std::make_unique<Recording>(*this);
    note_capture_start();
  } else {
    fail<DeviceError>("capture: this thread is already capturing on another stream");
  }
}

void CudaDevice::lock() {
  if (has_lost_cuda_in_fork()) fail<DeviceError>(cuda_after_fork);
  free_dead_graphs();
  std::unique_lock lock(queue_mutex_);
  try {
    if (depth_ == 0) enter();
  } catch (...) {
    guard_.reset();
    throw;
  }
  ++depth_;
  lock.release();
}

void CudaDevice::unlock() noexcept {
  if (--depth_ == 0) {
    if (foreign_) {
      Recording::deactivate();
      give_to_graph(main_, std::move(foreign_));
      note_capture_end();
    }
    guard_.reset();
  }
  queue_mutex_.unlock();
}

void CudaDevice::leave_users_stream() noexcept {
  const std::scoped_lock lock(queue_mutex_, memory_mutex_);
  if (!serves_foreign_graphs_ || main_ == own_stream_.get()) return;
  const ContextGuard guard(context_);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  can_order_frees_ = cudaStreamIsCapturing(main_, &status) == cudaSuccess &&
                     status == cudaStreamCaptureStatusNone &&
                     cudaEventRecord(event_.get(), main_) == cudaSuccess &&
                     cudaStreamWaitEvent(private_.get(), event_.get()) == cudaSuccess;
  main_ = trunk_ = active_ = private_.get();
}

void* CudaDevice::take_memory(Index bytes) {
  // Memory taken on a capturing stream would belong to the graph.
  cudaStream_t stream = is_recording_graph() ? setup_.get() : main_;
  void* data = nullptr;
  const auto size = static_cast<std::size_t>(bytes);
  const cudaError_t status =
      pool_ != nullptr ? cudaMallocFromPoolAsync(&data, size, pool_, stream) : cudaMalloc(&data, size);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating");
  if (stream != main_ && foreign_) check(cudaStreamSynchronize(stream), "allocating");
  return data;
}

void* CudaDevice::acquire(Index bytes) {
  // Not in a foreign capture: its graph may run on any stream, and so overlap with work here that still uses
  // the recycled block.
  if (bytes <= small_block_bytes && !foreign_) {
    const std::scoped_lock lock(memory_mutex_);
    if (!small_blocks_.empty()) {
      void* block = small_blocks_.back();
      small_blocks_.pop_back();
      return block;
    }
  }
  const RelaxedCapture relaxed;
  bytes = greater(bytes, small_block_bytes);
  if (void* data = take_memory(bytes)) return data;
  // Frees that are still queued, and free fragments, may add up to enough.
  is_recording_graph() ? check(cudaStreamSynchronize(setup_.get()), "allocating") : synchronize();
  if (pool_ != nullptr) check(cudaMemPoolTrimTo(pool_, 0), "trimming the memory pool");
  return take_memory(bytes);
}

// These calls fail only once the device or the runtime is gone.
void CudaDevice::free_now(void* data) noexcept {
  if (!can_order_frees_) return;  // Work may still be using it, so a leak is the lesser harm.
  const ContextGuard guard(context_);
  const RelaxedCapture relaxed;
  if (pool_ != nullptr) {
    cudaFreeAsync(data, main_);
  } else {
    cudaStreamSynchronize(main_);
    cudaFree(data);
  }
}

void CudaDevice::release(void* data, Index bytes) noexcept {
  if (has_lost_cuda_in_fork()) return;  // The memory is the parent's.
  const std::scoped_lock lock(memory_mutex_);
  if (bytes <= small_block_bytes && small_blocks_.size() < most_small_blocks)
    return small_blocks_.push_back(data);
  const ContextGuard guard(context_);
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  if (!capturing_ && cudaStreamIsCapturing(main_, &status) == cudaSuccess &&
      status == cudaStreamCaptureStatusNone)
    return free_now(data);
  freed_while_capturing_.push_back(data);
  has_deferred_frees_ = true;
}

void CudaDevice::set_capturing(bool capturing) noexcept {
  const std::scoped_lock lock(memory_mutex_);
  if (capturing != capturing_) capturing ? note_capture_start() : note_capture_end();
  capturing_ = capturing;
  for (void* data : freed_while_capturing_) free_now(data);
  freed_while_capturing_.clear();
  has_deferred_frees_ = false;
}

void CudaDevice::trim() {
  {
    const std::scoped_lock lock(memory_mutex_);
    for (void* block : small_blocks_) free_now(block);
    small_blocks_.clear();
  }
  synchronize();  // Or the frees that are still queued would stay reserved.
  const RelaxedCapture relaxed;
  if (pool_ != nullptr) check(cudaMemPoolTrimTo(pool_, 0), "trimming the memory pool");
}

void CudaDevice::synchronize() {
  const RelaxedCapture relaxed;
  check(cudaStreamSynchronize(main_), "waiting for the GPU");
}

bool CudaDevice::can_read(const void* address) const {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  return attributes.devicePointer == address &&
         (attributes.type != cudaMemoryTypeDevice || attributes.device == ordinal());
}

Index* CudaDevice::mailboxes() {
  static Index* const words = [] {
    const RelaxedCapture relaxed;
    void* pinned = nullptr;
    check(cudaHostAlloc(&pinned, mailbox_count * sizeof(Index), cudaHostAllocPortable | cudaHostAllocMapped),
          "allocating pinned memory");
    std::fill_n(static_cast<Index*>(pinned), mailbox_count, 0);
    return static_cast<Index*>(pinned);
  }();
  return words;
}

Index CudaDevice::reserved_bytes() const {
  if (pool_ == nullptr) return Device::reserved_bytes();
  std::uint64_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes),
        "looking at the memory pool");
  return static_cast<Index>(bytes);
}

void CudaDevice::copy(void* to, const void* from, Index bytes) {
  const RelaxedCapture relaxed;  // A copy to or from the host may wait.
  if (bytes > 0)
    check(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, active_), "copying");
}

void CudaDevice::fill_bytes(void* to, int byte, Index bytes) {
  if (bytes > 0) check(cudaMemsetAsync(to, byte, static_cast<std::size_t>(bytes), active_), "filling memory");
}

void CudaDevice::clear_now(void* data, Index bytes) {
  if (!is_recording_graph()) return fill_bytes(data, 0, bytes);
  const RelaxedCapture relaxed;
  check(cudaMemsetAsync(data, 0, static_cast<std::size_t>(bytes), setup_.get()), "filling memory");
  if (foreign_) check(cudaStreamSynchronize(setup_.get()), "filling memory");
}

void CudaDevice::chain(cudaStream_t earlier, cudaStream_t later) {
  check(cudaEventRecord(event_.get(), earlier), "ordering streams");
  check(cudaStreamWaitEvent(later, event_.get()), "ordering streams");
}

void CudaDevice::order_after(Device& other) { chain(other.stream(), main_); }

cudaStream_t CudaDevice::side_stream(int number) {
  Stream& side = sides_.at(static_cast<std::size_t>(number));
  if (side.get() == nullptr)
    check(cudaStreamCreateWithFlags(side.put(), cudaStreamNonBlocking), "making a stream");
  return side.get();
}

void CudaDevice::fork_join(int count, const std::function<void(int)>& work) {
  for (int number = 0; number < count; ++number) chain(trunk_, side_stream(number));
  try {
    for (int number = 0; number < count; ++number) {
      active_ = side_stream(number);
      work(number);
    }
  } catch (...) {
    active_ = trunk_;
    throw;
  }
  active_ = trunk_;
  for (int number = 0; number < count; ++number) chain(side_stream(number), trunk_);
}

}  // namespace lacuna::detail
