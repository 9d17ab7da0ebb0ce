#pragma once

#include <memory>

#include "base/caches.hpp"
#include "base/serial_number.hpp"
#include "device/device.hpp"
#include "lacuna/kernels/sparse_views.hpp"

namespace lacuna::detail {

struct Pattern;
using PatternPtr = std::shared_ptr<const Pattern>;

/// A pattern made of another's entries, and the entry that each came from.
struct Rearranged {
  PatternPtr pattern;
  Array<std::uint32_t> sources;
};

/// Where a matrix's entries are: sorted, duplicate-free CSR. It never changes, so matrices share it, along
/// with all that is derived from it.
struct Pattern : Cache {
  CsrView csr;
  BufferPtr offsets;
  BufferPtr columns;
  Array<CsrTiling::Cut> cuts;
  bool is_borrowed = false;       // Its arrays are the user's, so only the view that wraps them may keep it.
  bool is_diagonal = false;       // Known to be square, with all of its diagonal and no other entry.
  PatternPtr without_kept_zeros;  // Null unless a derivative has kept zeros that would have been dropped.
  Index serial_number = next_serial_number();
  CachesByType caches;

  ~Pattern() override;

  Device& device() const { return offsets->device(); }
  CsrTiling tiling() const { return {cuts.data(), cuts.size - 1}; }

  void evict() const override { caches.drop_all(); }
};

/// The T that is cached with the pattern, which is built if need be. Its memory belongs to the pattern's own
/// queue, whichever context asked.
template <class T, class Build>
std::shared_ptr<const T> cached(const PatternPtr& pattern, Build build) {
  if (auto known = pattern->caches.get<T>()) return known;
  Device& device = pattern->device();
  std::shared_ptr<T> built;
  device.analyse("analyse a matrix on its first use", [&] {
    built = std::make_shared<T>(build());
    device.wait();
  });
  ++device.counters.analyses;
  device.add_cache(pattern);
  return pattern->caches.offer(std::move(built));
}

}  // namespace lacuna::detail
