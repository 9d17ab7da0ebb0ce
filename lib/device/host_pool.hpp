#pragma once

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

#include "base/host_memory.hpp"

namespace lacuna::detail {

/// Keeps large blocks that were freed, for the next request of their size. The system clears each page that
/// it hands out, which takes as long as a statement on it.
class HostPool {
 public:
  HostPool() { kept_.reserve(most_bytes / least_bytes + 1); }

  /// Null if there is no memory.
  void* acquire(std::size_t bytes) {
    if (!is_pooled(bytes)) return allocate_on_host(bytes);
    const std::size_t size = size_class(bytes);
    const std::scoped_lock lock(mutex_);
    const auto latest =
        std::find_if(kept_.rbegin(), kept_.rend(), [&](const Block& block) { return block.size == size; });
    if (latest == kept_.rend()) return allocate_on_host(size);
    void* data = latest->data.release();
    kept_.erase(std::next(latest).base());
    kept_bytes_ -= size;
    return data;
  }

  void release(void* data, std::size_t bytes) noexcept {
    Block block{HostArray<char>(static_cast<char*>(data)), size_class(bytes)};
    if (!is_pooled(bytes)) return;
    const std::scoped_lock lock(mutex_);
    kept_bytes_ += block.size;
    kept_.push_back(std::move(block));
    for (; kept_bytes_ > most_bytes; kept_.erase(kept_.begin())) kept_bytes_ -= kept_.front().size;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    kept_.clear();
    kept_bytes_ = 0;
  }

 private:
  static constexpr std::size_t least_bytes = std::size_t{1} << 20;
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  struct Block {
    HostArray<char> data;
    std::size_t size;
  };

  static bool is_pooled(std::size_t bytes) { return bytes >= least_bytes && bytes <= most_bytes / 2; }

  /// Four sizes to each power of two. Pages past the request are never touched, and so take no memory.
  static std::size_t size_class(std::size_t bytes) {
    const std::size_t step = greater<std::size_t>(std::bit_floor(bytes) / 4, 1);
    return (bytes + step - 1) / step * step;
  }

  std::mutex mutex_;
  std::vector<Block> kept_;  // From the oldest.
  std::size_t kept_bytes_ = 0;
};

}  // namespace lacuna::detail
