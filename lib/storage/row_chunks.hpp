#pragma once

#include "device/for_each.hpp"

namespace lacuna::detail {

template <class IsLong>
struct PiecesOfRow {
  CsrView csr;
  Index span;
  IsLong is_long;
  LACUNA_HD Index operator()(Index row) const { return is_long(row) ? ceil_div(csr.length(row), span) : 0; }
};

struct ChunkAt {
  Index rows;
  Index span;
  const Index* first_chunks;
  const Index* first_entries;
  LACUNA_HD RowChunk operator()(Index chunk) const {
    const Index row = partition_point(0, rows, [&](Index r) { return first_chunks[r + 1] <= chunk; });
    const Index number = chunk - first_chunks[row];
    return {static_cast<std::int32_t>(row), static_cast<std::int32_t>(number),
            first_entries[row] + number * span};
  }
};

/// Cuts the rows for which is_long(row) into chunks of `span` entries. Waits.
template <class IsLong>
Array<RowChunk> cut_long_rows(Device& device, const CsrView& csr, Index span, IsLong is_long) {
  const Array<Index> chunks = prefix_sums(device, csr.rows, PiecesOfRow<IsLong>{csr, span, is_long});
  const Index count = total_of(chunks);
  if (count == 0) return {};
  const Array<Index> entries = prefix_sums(device, csr.rows, PiecesOfRow<IsLong>{csr, 1, is_long});
  return tabulate<RowChunk>(device, count, ChunkAt{csr.rows, span, chunks.data(), entries.data()});
}

}  // namespace lacuna::detail
