#include "device/cuda/cuda_device.hpp"

#include <algorithm>
#include <map>

#include "device/cuda/foreign_capture.hpp"
#include "device/fork.hpp"

namespace lacuna::detail {
namespace {

// Scalars are recycled here, since the pool takes about a microsecond to give or take one.
constexpr Index small_block_bytes = 256;
constexpr std::size_t most_small_blocks = 256;

void destroy_executable(cudaGraphExec_t graph) {
  const RelaxedCapture relaxed;
  cudaGraphExecDestroy(graph);
}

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
  } else if (Recording::active() == nullptr) {
    serves_foreign_graphs_ = true;
    foreign_ = std::make_unique<Recording>(*this);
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
  cudaStream_t stream = recording() != nullptr ? setup_.get() : main_;
  void* data = nullptr;
  const auto size = static_cast<std::size_t>(bytes);
  const cudaError_t status =
      pool_ != nullptr ? cudaMallocFromPoolAsync(&data, size, pool_, stream) : cudaMalloc(&data, size);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating");
  if (stream != main_) check(cudaStreamSynchronize(stream), "allocating");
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
  if (recording() == nullptr) synchronize();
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
  if (recording() == nullptr) return fill_bytes(data, 0, bytes);
  const RelaxedCapture relaxed;
  check(cudaMemsetAsync(data, 0, static_cast<std::size_t>(bytes), setup_.get()), "filling memory");
  check(cudaStreamSynchronize(setup_.get()), "filling memory");
}

std::uint64_t CudaDevice::capture_position() {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  const cudaGraphNode_t* last_nodes = nullptr;
  const cudaGraphEdgeData* edges = nullptr;
  std::size_t count = 0;
#if CUDART_VERSION >= 13000
  const auto capture_info = cudaStreamGetCaptureInfo;
#else
  const auto capture_info = cudaStreamGetCaptureInfo_v3;
#endif
  check(capture_info(trunk_, &status, nullptr, nullptr, &last_nodes, &edges, &count), "capturing");
  std::uint64_t position = 0;
  for (std::size_t k = 0; k < count && status == cudaStreamCaptureStatusActive; ++k)
    position += reinterpret_cast<std::uintptr_t>(last_nodes[k]);
  return position;
}

Task CudaDevice::record(const std::function<void()>& statements, const std::vector<Task>& /*submitted*/,
                        CaptureKind kind) {
  // Memory that earlier work freed may be handed out on the set-up stream.
  synchronize();
  const RelaxedCapture relaxed;
  // While a blocking stream captures, no thread can use the legacy stream, which itself can't capture.
  trunk_ = active_ = kind == CaptureKind::requested && main_ != cudaStreamLegacy ? main_ : private_.get();
  set_capturing(true);
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  const cudaError_t begun = cudaStreamBeginCapture(trunk_, cudaStreamCaptureModeRelaxed);
  const auto end = [&] {
    const cudaError_t status = begun == cudaSuccess ? cudaStreamEndCapture(trunk_, graph.put()) : cudaSuccess;
    trunk_ = active_ = main_;
    set_capturing(false);
    return status;
  };
  try {
    check(begun, "starting a capture");
    statements();
  } catch (...) {
    if (end() != cudaSuccess) cudaGetLastError();
    throw;
  }
  const cudaError_t ended = end();
  check(ended, "capturing");
  const auto ready = std::make_shared<Owned<cudaGraphExec_t, destroy_executable>>();
  check(cudaGraphInstantiate(ready->put(), graph.get()), "building a graph");
  return [this, ready] {
    ++counters.launches;
    const RelaxedCapture relaxed_replay;
    check(cudaGraphLaunch(ready->get(), main_), "replaying a graph");
  };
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
