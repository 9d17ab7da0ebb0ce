#pragma once

#include <sys/mman.h>

#include <cstdlib>
#include <memory>
#include <new>

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// Uninitialised memory for std::free, or null. Large pieces ask for huge pages, which are much cheaper to
/// touch for the first time, and to scatter into.
inline void* allocate_on_host(std::size_t bytes) {
  constexpr std::size_t huge_page = std::size_t{1} << 21;
  const bool is_large = bytes >= 2 * huge_page;
  void* data = nullptr;
  if (posix_memalign(&data, is_large ? huge_page : 64, greater<std::size_t>(bytes, 1)) != 0) return nullptr;
  if (is_large) madvise(data, bytes, MADV_HUGEPAGE);  // Only advice, so a refusal does no harm.
  return data;
}

struct FreeOnHost {
  void operator()(void* data) const { std::free(data); }
};

template <class T>
using HostArray = std::unique_ptr<T[], FreeOnHost>;

template <class T>
HostArray<T> host_array(Index size) {
  HostArray<T> array(static_cast<T*>(allocate_on_host(static_cast<std::size_t>(size) * sizeof(T))));
  if (!array) throw std::bad_alloc();
  return array;
}

}  // namespace lacuna::detail
