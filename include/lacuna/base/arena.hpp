#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <functional>
#include <memory_resource>

namespace lacuna::detail {

/// Memory for std::pmr containers that comes from the object itself until that is used up, and then from the
/// heap. It lets a statement of ordinary size run without allocating. std::pmr::monotonic_buffer_resource
/// would do, but its calls into the standard library are a measurable part of a small statement.
template <std::size_t Bytes>
class Arena final : public std::pmr::memory_resource {
 public:
  Arena() {}  // NOLINT(modernize-use-equals-default): the bytes stay uninitialised.
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena() override = default;

  std::pmr::memory_resource* get() { return this; }

 private:
  static constexpr std::size_t unit = alignof(std::max_align_t);

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (bytes > Bytes - used_ || bytes == 0 || alignment > unit)
      return std::pmr::new_delete_resource()->allocate(bytes, alignment);
    void* memory = bytes_.data() + used_;
    used_ = std::min(Bytes, used_ + (bytes + unit - 1) / unit * unit);
    return memory;
  }
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override {
    const std::less<const void*> is_before;
    if (is_before(memory, bytes_.data()) || !is_before(memory, bytes_.data() + Bytes))
      std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  }
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  std::size_t used_ = 0;
  alignas(unit) std::array<std::byte, Bytes> bytes_;
};

}  // namespace lacuna::detail
