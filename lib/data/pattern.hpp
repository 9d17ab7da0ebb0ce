#pragma once

#include <memory>

#include "core/cached.hpp"
#include "core/device.hpp"
#include "lacuna/kernels/sparse_views.hpp"

namespace lacuna::detail {

struct Pattern;
struct RowProfile;
struct Slicing;
struct SlicedLayout;
struct TriangleOrder;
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

  Cached<Rearranged> transposed;  // Without a pattern if this one is symmetric.
  Cached<RowProfile> row_profile;
  Cached<Slicing> slicing;
  Cached<SlicedLayout> sliced;
  Cached<SlicedLayout> block;
  Cached<TriangleOrder> triangle;

  ~Pattern() override;

  Device& device() const { return offsets->device(); }
  CsrTiling tiling() const { return {cuts.data(), cuts.size - 1}; }

  void give_way() const override {
    transposed.drop();
    row_profile.drop();
    slicing.drop();
    sliced.drop();
    block.drop();
    triangle.drop();
  }
};

/// What `cache` holds, after building it if need be. It lives on the pattern's own queue, whoever asked.
template <class T, class Build>
std::shared_ptr<const T> cached(const PatternPtr& pattern, const Cached<T>& cache, Build build) {
  if (auto known = cache.get()) return known;
  Device& device = pattern->device();
  device.require_not_capturing("analyse a matrix on its first use");
  T built = build();
  device.wait();
  ++device.counters.analyses;
  device.add_cache(pattern);
  return cache.offer(std::move(built));
}

}  // namespace lacuna::detail
