#pragma once

#include <atomic>
#include <functional>
#include <limits>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "lacuna/base/errors.hpp"

namespace lacuna::detail {

class Device;
class Recording;

/// Work whose memory is already allocated. Running it only enqueues kernels, so it can't run out of memory.
using Task = std::function<void()>;

Task in_sequence(std::vector<Task> tasks);

/// Memory that keeps its device alive. Borrowed memory isn't freed.
class Buffer {
 public:
  Buffer(std::shared_ptr<Device> device, void* data, Index owned_bytes)
      : device_(std::move(device)), data_(data), owned_bytes_(owned_bytes) {}
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer();

  Device& device() const { return *device_; }
  void* data() const { return data_; }
  Index owned_bytes() const { return owned_bytes_; }

  /// Whether the user has its address. On the CPU, their code may then use it between any two statements.
  bool is_lent() const { return is_lent_; }
  void lend() { is_lent_ = true; }

 private:
  friend class Device;
  std::shared_ptr<Device> device_;
  void* data_;
  Index owned_bytes_;
  std::atomic<bool> is_lent_ = false;
};
using BufferPtr = std::shared_ptr<Buffer>;

template <class T>
struct Array {
  BufferPtr buffer;
  Index size = 0;

  T* data() const { return buffer ? static_cast<T*>(buffer->data()) : nullptr; }
};

/// All that the planner knows about a device.
struct DeviceInfo {
  std::string name;
  bool is_gpu = false;
  bool prefers_vendor = false;
  int multiprocessors = 1;
  double bytes_per_second = 0;
  Index shared_bytes_per_block = 0;
  bool starts_kernels_early = false;
  Index memory_bytes = Index{16} << 30;  // It only bounds caches, so the CPU needs no exact figure.
  bool has_fast_tensor_cores = false;    // In double precision.
  bool has_memory_pools = true;
  bool launches_cooperatively = true;
};

/// What tests and benchmarks observe. A vendor call counts as one launch.
struct Counters {
  std::atomic<Index> launches;
  std::atomic<Index> waits;
  std::atomic<Index> allocations;
  std::atomic<Index> analyses;
  std::atomic<Index> live_bytes;
  std::atomic<Index> peak_bytes;
};

/// Conditions that are otherwise costly to reach in a test.
struct TestHooks {
  static constexpr Index unlimited = std::numeric_limits<Index>::max();

  Index memory_limit = unlimited;
  Index allocations_left = unlimited;  // Negative once one has been refused.
  bool wide_offsets = false;
};

/// Memory that can be rebuilt, and is given up when an allocation would fail.
class Cache {
 public:
  virtual ~Cache() = default;
  virtual void evict() const = 0;
};

enum class CaptureKind : std::uint8_t {
  requested,  // By capture(). It also takes the user's own kernels on the context's stream.
  internal,   // By the library. It must not show to any other code.
  foreign,    // By the user, through CUDA itself. Lacuna doesn't see the replays.
  // These only list their tasks, and make no graph.
  loop_body,    // By iterate(). The user's own kernels become tasks too.
  explanation,  // By explain(). It runs nothing, so it may list work that waits.
  solver_step   // By a solver. If it lists work that waits, the host runs the loop.
};

/// Runs `body` while *running isn't 0.
struct LoopLaunch {
  const double* running;
  Task body;
  int copies;      // Of the body in a graph. More than one needs kernels that heed a Guard.
  int* last_copy;  // For that guard.
};

/// A memory space with an ordered queue of work: the CPU, or one CUDA stream.
class Device : public std::enable_shared_from_this<Device> {
 public:
  Device(DeviceInfo info, int ordinal) : info_(std::move(info)), ordinal_(ordinal) {}
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  const DeviceInfo& info() const { return info_; }
  int ordinal() const { return ordinal_; }
  bool is_cuda() const { return ordinal_ >= 0; }
  virtual CUstream_st* stream() const { return nullptr; }

  BufferPtr allocate(Index count, Index element_bytes);
  BufferPtr borrow(const void* data);
  void add_cache(std::weak_ptr<const Cache> cache);

  template <class T>
  Array<T> array(Index size) {
    return {allocate(size, sizeof(T)), size};
  }

  /// Whether kernels can read this address.
  virtual bool can_read(const void* address) const = 0;

  /// Words of host memory that kernels can write, so that the host can read a message without waiting for the
  /// device. They last as long as the process.
  static constexpr Index mailbox_count = 4096;
  virtual Index* mailboxes() = 0;

  /// Bytes taken from the driver or the system.
  virtual Index reserved_bytes() const { return counters.live_bytes; }

  /// Either side may be on the host or the device. Waits, so it throws while capturing.
  void transfer(void* to, const void* from, Index bytes);
  void wait();

  template <class T>
  T read(const T* address) {
    T value{};
    transfer(&value, address, sizeof(T));
    return value;
  }

  /// The memory itself if kernels can read it, or else a copy.
  BufferPtr stage(const void* data, Index bytes);

  virtual void copy(void* to, const void* from, Index bytes) = 0;
  virtual void fill_bytes(void* to, int byte, Index bytes) = 0;

  /// In place; `values` has `count` elements.
  virtual void exclusive_scan(Index* values, Index count) = 0;

  /// Sorts stably by the low `bits`, and returns where each key came from.
  virtual Array<std::uint32_t> sort(Array<std::uint32_t>& keys, int bits) = 0;
  virtual Array<std::uint32_t> sort(Array<std::uint64_t>& keys, int bits) = 0;

  /// The same, where each key carries a value along.
  virtual void sort_pairs(Array<std::uint32_t>& keys, Array<std::uint32_t>& values, int bits) = 0;

  /// Runs the work, or adds a copy of it to the capture in progress. An empty Task is no work.
  template <class Work>
  void submit(const Work& work) {
    if constexpr (std::is_same_v<Work, Task>) {
      if (!work) return;
    }
    if (recording() == nullptr) return work();
    if (begin_captured_work()) work();
    add_to_capture(work);
  }

  /// The same for work that may wait, which only some captures can hold. `what` ends the sentence "it has
  /// to".
  void submit_waiting(const char* what, Task work);

  /// The capture that this thread is making on this device, if any.
  Recording* recording() const;

  /// For whatever needs the host. `what` ends the sentence "it has to". A loop that meets this stays on the
  /// host.
  void require_not_capturing(const char* what) const;

  /// Runs an analysis that depends on no statement's result. An explanation is interrupted for it.
  void analyse(const char* what, const std::function<void()>& work) const;

  /// Calls `statements` without running their launches, and returns a task that runs those. The CPU has no
  /// launches to capture, and returns none.
  virtual Task record(const std::function<void()>& statements, CaptureKind /*kind*/) {
    statements();
    return {};
  }

  /// Calls `statements`, and holds back what other code launches meanwhile, for take_foreign_work().
  virtual void watch(const std::function<void()>& statements) { statements(); }
  virtual Task take_foreign_work() { return {}; }

  /// Interrupts any capture, so that what `work` launches runs at once.
  virtual void interrupt_capture(const std::function<void()>& work) { work(); }

  /// On a GPU, this must be captured.
  virtual void repeat(const LoopLaunch& loop) = 0;

  /// While capturing, a number that changes whenever anyone adds work.
  virtual std::uint64_t capture_position() { return 0; }

  /// Evicts the caches, and gives back what memory it can.
  void release_memory();

  /// Makes later work here wait for what `other` has been given so far.
  virtual void order_after(Device& /*other*/) {}

  /// Locks and unlocks the queue. Calls may nest.
  virtual void lock() {}
  virtual void unlock() noexcept {}

  Counters counters{};
  TestHooks hooks;

 protected:
  /// Null if there is no room.
  virtual void* acquire(Index bytes) = 0;
  virtual void release(void* data, Index bytes) noexcept = 0;
  virtual void synchronize() = 0;
  virtual void trim() {}

 private:
  friend class Buffer;
  void* acquire_within_limit(Index bytes);
  void empty_caches();
  bool begin_captured_work() const;
  void add_to_capture(Task task) const;

  DeviceInfo info_;
  int ordinal_;
  std::mutex caches_mutex_;
  std::vector<std::weak_ptr<const Cache>> caches_;
};

/// With a GPU's description, the CPU runs that GPU's plans, which tests them on any machine.
std::shared_ptr<Device> make_cpu_device(DeviceInfo info);

}  // namespace lacuna::detail
