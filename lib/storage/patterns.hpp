#pragma once

#include "lacuna/base/errors.hpp"
#include "storage/pattern.hpp"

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
  void copy_offsets(const Index* starts) const;
  PatternPtr finish(bool is_diagonal = false) const;

 private:
  CsrView csr_;
  BufferPtr offsets_;
  BufferPtr columns_;
};

/// If the result doesn't fit in memory, both throw an error with its whole size, values included.
[[noreturn]] void refuse_result(const CsrView& csr, Index element_bytes, const OutOfMemory& cause);
PatternBuilder product_builder(Device& device, Index rows, Index cols, Index nnz, Index element_bytes);

/// Fills in the builder's columns from `unsorted`, which has its offsets, and returns `payload` in the new
/// order.
Array<std::uint32_t> sort_rows(Device& device, const PatternBuilder& builder, const std::int32_t* unsorted,
                               const std::uint32_t* payload);

/// From arrays that are known to be valid.
PatternPtr make_pattern(const CsrView& csr, BufferPtr offsets, BufferPtr columns, bool is_borrowed = false,
                        bool is_diagonal = false);

/// The pattern itself, or if it is borrowed a copy, which is cached with it.
PatternPtr owned(const PatternPtr& pattern);

/// From ascending, distinct keys of the form row << bits_for(cols) | column.
PatternPtr pattern_from_keys(Device& device, Index rows, Index cols, const Array<std::uint64_t>& keys);

/// Entries (i, i) for i below `entries`.
PatternPtr diagonal_pattern(Device& device, Index rows, Index cols, Index entries);
PatternPtr full_pattern(Device& device, Index rows, Index cols);

/// These wait.
bool has_row_beyond(Device& device, CsrView csr, Index length);
bool same_entries(Device& device, const Pattern& a, const Pattern& b);

/// Cached with the pattern.
std::shared_ptr<const Rearranged> transposed_pattern(const PatternPtr& pattern);

/// Null unless it is cached.
std::shared_ptr<const Rearranged> known_transpose(const PatternPtr& pattern);

/// A copy of 32- or 64-bit indices in the other width.
BufferPtr with_other_width(Device& device, Offsets indices, Index count);

/// Throws if there are too many entries to sort, since the sort numbers them with 32 bits.
void require_sortable(const char* operation, Index entries);

}  // namespace lacuna::detail
