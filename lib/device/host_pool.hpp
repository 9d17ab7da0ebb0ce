#pragma once

#include <malloc.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "base/host_memory.hpp"

namespace lacuna::detail {

/// Keeps large blocks that were freed, for the next request of about their size. The system clears each page
/// that it hands out, which takes as long as a statement on it.
class HostPool {
 public:
  HostPool() { kept_.reserve(most_bytes / least_bytes + 1); }

  /// Null if there is no memory.
  void* acquire(std::size_t bytes) {
    if (!is_pooled(bytes)) return allocate_on_host(bytes);
    std::unique_lock lock(mutex_);
    const auto waste = [&](const Block& block) {
      return block.size - bytes;
    };  // Huge if the block is too small.
    const auto best = std::ranges::min_element(kept_.rbegin(), kept_.rend(), {}, waste);
    if (best == kept_.rend() || waste(*best) > bytes / 2) {
      lock.unlock();
      return allocate_on_host(bytes);
    }
    void* data = best->data.release();
    kept_bytes_ -= best->size;
    kept_.erase(std::next(best).base());
    return data;
  }

  void release(void* data, std::size_t bytes) noexcept {
    if (!is_pooled(bytes)) return std::free(data);
    const std::scoped_lock lock(mutex_);
    kept_.push_back({HostArray<char>(static_cast<char*>(data)), malloc_usable_size(data)});
    kept_bytes_ += kept_.back().size;
    for (; kept_bytes_ > most_bytes; kept_.erase(kept_.begin())) kept_bytes_ -= kept_.front().size;
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    kept_.clear();
    kept_bytes_ = 0;
    malloc_trim(0);  // The C library holds on to smaller blocks.
  }

 private:
  static constexpr std::size_t least_bytes = std::size_t{1} << 20;
  static constexpr std::size_t most_bytes = std::size_t{256} << 20;

  struct Block {
    HostArray<char> data;
    std::size_t size;
  };

  static bool is_pooled(std::size_t bytes) { return bytes >= least_bytes && bytes <= most_bytes / 2; }

  std::mutex mutex_;
  std::vector<Block> kept_;  // From the oldest.
  std::size_t kept_bytes_ = 0;
};

}  // namespace lacuna::detail
