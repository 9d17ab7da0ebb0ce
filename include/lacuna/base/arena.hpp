#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

namespace lacuna::detail {

/// Memory for std::pmr containers that comes from the object itself until that is used up, and then from the
/// heap. It lets a statement of ordinary size run without allocating.
template <std::size_t Bytes>
class Arena {
 public:
  Arena() : resource_(bytes_.data(), Bytes) {}

  std::pmr::memory_resource* get() { return &resource_; }

 private:
  alignas(std::max_align_t) std::array<std::byte, Bytes> bytes_;
  std::pmr::monotonic_buffer_resource resource_;
};

}  // namespace lacuna::detail
