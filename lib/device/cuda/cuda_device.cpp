#include "device/cuda/cuda_device.hpp"

#include <map>

namespace lacuna::detail {
namespace {

// Scalars are recycled here, since the pool takes about a microsecond to give or take one.
constexpr Index small_block_bytes = 256;
constexpr std::size_t most_small_blocks = 256;

/// Makes a GPU current, and puts the user's back.
class DeviceGuard {
 public:
  explicit DeviceGuard(int ordinal) noexcept : ordinal_(ordinal), status_(cudaGetDevice(&outer_)) {
    if (status_ == cudaSuccess && outer_ != ordinal_) status_ = cudaSetDevice(ordinal_);
  }
  DeviceGuard(const DeviceGuard&) = delete;
  DeviceGuard& operator=(const DeviceGuard&) = delete;
  ~DeviceGuard() {
    if (status_ == cudaSuccess && outer_ != ordinal_) cudaSetDevice(outer_);
  }

  void require() const { check(status_, "selecting a GPU"); }

 private:
  int ordinal_;
  int outer_ = 0;
  cudaError_t status_;
};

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

CudaDevice::CudaDevice(DeviceInfo info, int ordinal, cudaStream_t stream) : Device(std::move(info), ordinal) {
  const DeviceGuard guard(ordinal);
  guard.require();
  pool_ = pool_of(ordinal);
  // A blocking stream, so that kernels on the default stream are ordered with statements.
  if (stream == nullptr) check(cudaStreamCreate(own_stream_.put()), "making a stream");
  main_ = active_ = stream != nullptr ? stream : own_stream_.get();
  check(cudaStreamCreateWithFlags(setup_.put(), cudaStreamNonBlocking), "making a stream");
  check(cudaEventCreateWithFlags(event_.put(), cudaEventDisableTiming), "making an event");
  small_blocks_.reserve(most_small_blocks);
}

CudaDevice::~CudaDevice() {
  const DeviceGuard guard(ordinal());
  for (void* block : small_blocks_) cudaFreeAsync(block, main_);
}

void CudaDevice::lock() {
  std::unique_lock lock(queue_mutex_);
  if (depth_ == 0) {
    check(cudaGetDevice(&users_device_), "selecting a GPU");
    if (users_device_ != ordinal()) check(cudaSetDevice(ordinal()), "selecting a GPU");
  }
  ++depth_;
  lock.release();
}

void CudaDevice::unlock() noexcept {
  if (--depth_ == 0 && users_device_ != ordinal()) cudaSetDevice(users_device_);
  queue_mutex_.unlock();
}

void* CudaDevice::take_from_pool(Index bytes) {
  // Memory taken on a capturing stream would belong to the graph.
  cudaStream_t stream = recording() != nullptr ? setup_.get() : main_;
  void* data = nullptr;
  const cudaError_t status = cudaMallocFromPoolAsync(&data, static_cast<std::size_t>(bytes), pool_, stream);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    return nullptr;
  }
  check(status, "allocating");
  if (stream != main_) check(cudaStreamSynchronize(stream), "allocating");
  return data;
}

void* CudaDevice::acquire(Index bytes) {
  if (bytes <= small_block_bytes) {
    const std::scoped_lock lock(memory_mutex_);
    if (!small_blocks_.empty()) {
      void* block = small_blocks_.back();
      small_blocks_.pop_back();
      return block;
    }
  }
  bytes = greater(bytes, small_block_bytes);
  if (void* data = take_from_pool(bytes)) return data;
  // Frees that are still queued, and free fragments, may add up to enough.
  if (recording() == nullptr) synchronize();
  check(cudaMemPoolTrimTo(pool_, 0), "trimming the memory pool");
  return take_from_pool(bytes);
}

void CudaDevice::release(void* data, Index bytes) noexcept {
  const std::scoped_lock lock(memory_mutex_);
  if (bytes <= small_block_bytes && small_blocks_.size() < most_small_blocks) {
    small_blocks_.push_back(data);
  } else if (capturing_) {
    freed_while_capturing_.push_back(data);
  } else {
    const DeviceGuard guard(ordinal());
    cudaFreeAsync(data, main_);  // It fails only once the device or the runtime is gone.
  }
}

void CudaDevice::set_capturing(bool capturing) noexcept {
  const std::scoped_lock lock(memory_mutex_);
  capturing_ = capturing;
  for (void* data : freed_while_capturing_) cudaFreeAsync(data, main_);
  freed_while_capturing_.clear();
}

void CudaDevice::synchronize() { check(cudaStreamSynchronize(main_), "waiting for the GPU"); }

bool CudaDevice::can_read(const void* address) const {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, address), "looking up an address");
  return attributes.devicePointer == address &&
         (attributes.type != cudaMemoryTypeDevice || attributes.device == ordinal());
}

Index CudaDevice::reserved_bytes() const {
  std::uint64_t bytes = 0;
  check(cudaMemPoolGetAttribute(pool_, cudaMemPoolAttrReservedMemCurrent, &bytes),
        "looking at the memory pool");
  return static_cast<Index>(bytes);
}

void CudaDevice::copy(void* to, const void* from, Index bytes) {
  if (bytes > 0)
    check(cudaMemcpyAsync(to, from, static_cast<std::size_t>(bytes), cudaMemcpyDefault, active_), "copying");
}

void CudaDevice::fill_bytes(void* to, int byte, Index bytes) {
  if (bytes > 0) check(cudaMemsetAsync(to, byte, static_cast<std::size_t>(bytes), active_), "filling memory");
}

void CudaDevice::clear_now(void* data, Index bytes) {
  if (recording() == nullptr) return fill_bytes(data, 0, bytes);
  check(cudaMemsetAsync(data, 0, static_cast<std::size_t>(bytes), setup_.get()), "filling memory");
  check(cudaStreamSynchronize(setup_.get()), "filling memory");
}

Task CudaDevice::record(const std::function<void()>& statements, const std::vector<Task>& /*submitted*/) {
  // Memory that earlier work freed may be handed out on the set-up stream.
  synchronize();
  set_capturing(true);
  Owned<cudaGraph_t, cudaGraphDestroy> graph;
  const cudaError_t begun = cudaStreamBeginCapture(main_, cudaStreamCaptureModeRelaxed);
  try {
    check(begun, "starting a capture");
    statements();
  } catch (...) {
    if (begun == cudaSuccess && cudaStreamEndCapture(main_, graph.put()) != cudaSuccess) cudaGetLastError();
    set_capturing(false);
    throw;
  }
  const cudaError_t ended = cudaStreamEndCapture(main_, graph.put());
  set_capturing(false);
  check(ended, "capturing");
  const auto ready = std::make_shared<Owned<cudaGraphExec_t, cudaGraphExecDestroy>>();
  check(cudaGraphInstantiate(ready->put(), graph.get()), "building a graph");
  return [this, ready] {
    ++counters.launches;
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
  for (int number = 0; number < count; ++number) chain(main_, side_stream(number));
  try {
    for (int number = 0; number < count; ++number) {
      active_ = side_stream(number);
      work(number);
    }
  } catch (...) {
    active_ = main_;
    throw;
  }
  active_ = main_;
  for (int number = 0; number < count; ++number) chain(side_stream(number), main_);
}

}  // namespace lacuna::detail
