#pragma once

#include <array>
#include <deque>
#include <optional>

#include "device/cuda/thread_state.hpp"
#include "device/recording.hpp"
#include "lacuna/kernels/sparse_views.hpp"

namespace lacuna::detail {

/// Where a stream's capture has got to. Without a graph, it isn't capturing.
struct CaptureEnd {
  cudaGraph_t graph = nullptr;
  std::vector<cudaGraphNode_t> nodes = {};
};

/// Launches a kernel that lets a while node go on if *running isn't 0, and resets the loop's guard.
cudaError_t launch_loop_test(cudaGraphConditionalHandle handle, const LoopLaunch& loop, cudaStream_t stream);

/// One stream of one GPU. Memory comes from a stream-ordered pool that all contexts on the GPU share, or
/// from cudaMalloc where there are no pools.
class CudaDevice final : public Device {
 public:
  static constexpr int side_stream_count = 8;

  CudaDevice(DeviceInfo info, int ordinal, cudaStream_t stream);
  ~CudaDevice() override;

  /// Inside fork_join, the side stream whose turn it is.
  cudaStream_t stream() const override { return active_; }

  bool can_read(const void* address) const override;
  Index* mailboxes() override;
  Index reserved_bytes() const override;
  void copy(void* to, const void* from, Index bytes) override;
  void fill_bytes(void* to, int byte, Index bytes) override;
  void exclusive_scan(Index* values, Index count) override;
  Array<std::uint32_t> sort(Array<std::uint32_t>& keys, int bits) override;
  Array<std::uint32_t> sort(Array<std::uint64_t>& keys, int bits) override;
  void sort_pairs(Array<std::uint32_t>& keys, Array<std::uint32_t>& values, int bits) override;
  std::uint64_t capture_position() override;
  Task record(const std::function<void()>& statements, CaptureKind kind) override;
  void watch(const std::function<void()>& statements) override;
  Task take_foreign_work() override;
  void interrupt_capture(const std::function<void()>& work) override;
  void repeat(const LoopLaunch& loop) override;
  void order_after(Device& other) override;
  void lock() override;
  void unlock() noexcept override;

  /// Called when the context ends. The user's graphs may keep memory for longer than the user's stream lasts,
  /// so from now on it is freed on a stream that Lacuna owns.
  void leave_users_stream() noexcept;

  /// Zeroes memory ahead of all later work, even while capturing.
  void clear_now(void* data, Index bytes);

  /// Calls work(i) for i below `count`, each with its own side stream, and then waits for them on the main
  /// one.
  void fork_join(int count, const std::function<void(int)>& work);
  cudaStream_t side_stream(int number);

  /// For the kernels that are launched next.
  const Guard& guard() const { return loop_guard_; }

 private:
  using Stream = Owned<cudaStream_t, cudaStreamDestroy>;
  using Event = Owned<cudaEvent_t, cudaEventDestroy>;

  void enter();
  void* acquire(Index bytes) override;
  void release(void* data, Index bytes) noexcept override;
  void synchronize() override;
  void trim() override;
  void* take_memory(Index bytes);
  void free_now(void* data) noexcept;
  void set_capturing(bool capturing) noexcept;
  bool is_recording_graph() const { return recording() != nullptr && (capturing_ || foreign_); }
  cudaStream_t users_stream() const;
  void begin_capture(cudaStream_t stream, const CaptureEnd& after = {});
  cudaError_t end_capture(cudaGraph_t* graph);
  void capture_into(cudaGraph_t* graph, cudaStream_t stream, const std::function<void()>& statements);
  void chain(cudaStream_t earlier, cudaStream_t later);

  CUctx_st* context_;
  cudaMemPool_t pool_ = nullptr;
  Stream own_stream_;
  cudaStream_t main_ = nullptr;
  cudaStream_t trunk_ = nullptr;  // The main one, or the private one while that is capturing.
  cudaStream_t active_ = nullptr;
  Stream private_;
  Stream setup_;  // Allocates while the main stream is capturing.
  std::array<Stream, side_stream_count> sides_;
  std::deque<Stream> bodies_;  // They capture the bodies of loops, one for each depth.
  std::size_t loop_depth_ = 0;
  Guard loop_guard_;
  Event event_;

  std::recursive_mutex queue_mutex_;
  int depth_ = 0;
  std::optional<ContextGuard> guard_;
  std::unique_ptr<Recording> foreign_;
  bool serves_foreign_graphs_ = false;
  bool can_order_frees_ = true;

  // Any thread may free at any time.
  std::mutex memory_mutex_;
  bool capturing_ = false;
  std::atomic<bool> has_deferred_frees_{false};
  std::vector<void*> small_blocks_;
  std::vector<void*> freed_while_capturing_;
};

}  // namespace lacuna::detail
