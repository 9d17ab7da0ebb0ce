#pragma once

#include <span>

#include "data/pattern.hpp"

namespace lacuna::detail {

struct OffsetWriter {
  void* data;
  bool wide;

  LACUNA_INLINE void set(Index row, Index offset) const {
    if (wide) {
      static_cast<std::int64_t*>(data)[row] = offset;
    } else {
      static_cast<std::int32_t*>(data)[row] = static_cast<std::int32_t>(offset);
    }
  }
};

/// Allocates a pattern's arrays, for the caller to fill.
class PatternBuilder {
 public:
  PatternBuilder(Device& device, Index rows, Index cols, Index nnz);

  OffsetWriter offsets() const { return {offsets_->data(), csr_.offsets.wide}; }
  std::int32_t* columns() const { return static_cast<std::int32_t*>(columns_->data()); }
  const CsrView& csr() const { return csr_; }
  PatternPtr finish() const;

 private:
  CsrView csr_;
  BufferPtr offsets_;
  BufferPtr columns_;
};

/// From arrays that are known to be valid.
PatternPtr make_pattern(const CsrView& csr, BufferPtr offsets, BufferPtr columns);

/// From ascending, distinct keys of the form row << bits_for(cols) | column.
PatternPtr pattern_from_keys(Device& device, Index rows, Index cols, const Array<std::uint64_t>& keys);

/// Entries (i, i) for i below `entries`.
PatternPtr diagonal_pattern(Device& device, Index rows, Index cols, Index entries);
PatternPtr full_pattern(Device& device, Index rows, Index cols);
PatternPtr joined_pattern(Device& device, std::span<const PatternPtr> parts);

/// These return `a` itself if the result is the same.
PatternPtr pattern_union(Device& device, const PatternPtr& a, const PatternPtr& b);
PatternPtr pattern_intersection(Device& device, const PatternPtr& a, const PatternPtr& b);

bool same_entries(Device& device, const Pattern& a, const Pattern& b);

/// Cached with the pattern.
std::shared_ptr<const Rearranged> transposed_pattern(const PatternPtr& pattern);

/// A copy of 32- or 64-bit indices in the other width.
BufferPtr with_other_width(Device& device, Offsets indices, Index count);

/// Sorting numbers entries with 32 bits.
void require_sortable(const char* operation, Index entries);

}  // namespace lacuna::detail
