#include "portable/patterns.hpp"

#include "core/message.hpp"
#include "portable/for_each.hpp"

namespace lacuna::detail {
namespace {

/// Row r takes the positions from offsets[r] + r to offsets[r + 1] + r: its entries, then its end.
Array<CsrTiling::Cut> cut_into_tiles(Device& device, const CsrView& csr) {
  const Index tiles = ceil_div(csr.rows + csr.nnz, CsrTiling::span);
  return tabulate<CsrTiling::Cut>(device, tiles + 1, [=] LACUNA_HD(Index tile) {
    const Index position = tile * CsrTiling::span;
    const Index row =
        partition_point(0, csr.rows, [&](Index r) { return csr.offsets[r + 1] + r < position; });
    const bool splits = row < csr.rows && csr.length(row) > CsrTiling::longest_whole_row;
    return CsrTiling::Cut{row, splits ? position - row : csr.offsets[row]};
  });
}

/// Running counts of a's entries that b has, or that it lacks.
Array<Index> count_shared(Device& device, const CsrView& a, const CsrView& b, bool shared) {
  const Array<Index> sums = filled_with_bytes<Index>(device, a.nnz + 1, 0);
  Index* flags = sums.data();
  for_each_entry(device, a, [=] LACUNA_HD(Index row, Index entry) {
    flags[entry] = (b.find(row, a.columns[entry]) >= 0) == shared ? 1 : 0;
  });
  device.exclusive_scan(flags, sums.size);
  return sums;
}

Rearranged build_transpose(Device& device, const CsrView& csr) {
  require_sortable("transpose", csr.nnz);
  auto keys =
      tabulate<std::uint32_t>(device, csr.nnz, [=] LACUNA_HD(Index entry) { return csr.columns[entry]; });
  const Array<std::uint32_t> sources = device.sort(keys, bits_for(csr.cols));
  const PatternBuilder builder(device, csr.cols, csr.rows, csr.nnz);
  const OffsetWriter offsets = builder.offsets();
  std::uint32_t* sorted = keys.data();
  for_each(device, csr.cols + 1, [=] LACUNA_HD(Index col) {
    offsets.set(col, partition_point(0, csr.nnz, [&](Index i) { return sorted[i] < col; }));
  });
  std::uint32_t* rows = sorted;  // The keys have served.
  for_each_entry(device, csr,
                 [=] LACUNA_HD(Index row, Index entry) { rows[entry] = static_cast<std::uint32_t>(row); });
  std::int32_t* columns = builder.columns();
  const std::uint32_t* source = sources.data();
  for_each(device, csr.nnz,
           [=] LACUNA_HD(Index entry) { columns[entry] = static_cast<std::int32_t>(rows[source[entry]]); });
  return {builder.finish(), sources};
}

}  // namespace

void require_sortable(const char* operation, Index entries) {
  constexpr Index most = 0xffffffff;
  if (entries > most)
    fail<ShapeError>(operation, ": ", entries, " entries are more than the ", most, " that it supports");
}

PatternBuilder::PatternBuilder(Device& device, Index rows, Index cols, Index nnz) {
  device.require_not_capturing("build a sparsity pattern");
  const bool wide = nnz > largest_dimension || device.hooks.wide_offsets;
  offsets_ = device.allocate(rows + 1, wide ? 8 : 4);
  columns_ = device.allocate(nnz, sizeof(std::int32_t));
  csr_ = {rows, cols, nnz, {offsets_->data(), wide}, columns()};
}

PatternPtr PatternBuilder::finish() const { return make_pattern(csr_, offsets_, columns_); }

PatternPtr make_pattern(const CsrView& csr, BufferPtr offsets, BufferPtr columns) {
  auto pattern = std::make_shared<Pattern>();
  pattern->csr = csr;
  pattern->offsets = std::move(offsets);
  pattern->columns = std::move(columns);
  pattern->cuts = cut_into_tiles(pattern->device(), csr);
  return pattern;
}

PatternPtr pattern_from_keys(Device& device, Index rows, Index cols, const Array<std::uint64_t>& keys) {
  const PatternBuilder builder(device, rows, cols, keys.size);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const std::uint64_t* key = keys.data();
  const Index nnz = keys.size;
  const int shift = bits_for(cols);
  for_each(device, rows + 1, [=] LACUNA_HD(Index row) {
    offsets.set(row,
                partition_point(0, nnz, [&](Index i) { return static_cast<Index>(key[i] >> shift) < row; }));
  });
  for_each(device, nnz, [=] LACUNA_HD(Index i) {
    columns[i] = static_cast<std::int32_t>(key[i] & ((1ULL << shift) - 1));
  });
  return builder.finish();
}

PatternPtr diagonal_pattern(Device& device, Index rows, Index cols, Index entries) {
  const PatternBuilder builder(device, rows, cols, entries);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  for_each(device, rows + 1, [=] LACUNA_HD(Index row) {
    offsets.set(row, lesser(row, entries));
    if (row < entries) columns[row] = static_cast<std::int32_t>(row);
  });
  return builder.finish();
}

PatternPtr full_pattern(Device& device, Index rows, Index cols) {
  const PatternBuilder builder(device, rows, cols, rows * cols);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  for_each(device, rows + 1, [=] LACUNA_HD(Index row) { offsets.set(row, row * cols); });
  for_each(device, rows * cols,
           [=] LACUNA_HD(Index entry) { columns[entry] = static_cast<std::int32_t>(entry % cols); });
  return builder.finish();
}

PatternPtr joined_pattern(Device& device, std::span<const PatternPtr> parts) {
  struct Corner {
    Index row = 0;
    Index col = 0;
    Index entry = 0;
  };
  std::vector<Corner> corners(1);
  for (const PatternPtr& part : parts) {
    const Corner last = corners.back();
    corners.push_back({last.row + part->csr.rows, last.col + part->csr.cols, last.entry + part->csr.nnz});
  }
  const PatternBuilder builder(device, corners.back().row, corners.back().col, corners.back().entry);
  const OffsetWriter offsets = builder.offsets();
  for (std::size_t k = 0; k < parts.size(); ++k) {
    const CsrView csr = parts[k]->csr;
    const Index first_row = corners[k].row;
    const auto first_col = static_cast<std::int32_t>(corners[k].col);
    const Index first_entry = corners[k].entry;
    std::int32_t* columns = builder.columns() + first_entry;
    for_each(device, csr.rows + 1,
             [=] LACUNA_HD(Index row) { offsets.set(first_row + row, first_entry + csr.offsets[row]); });
    for_each(device, csr.nnz,
             [=] LACUNA_HD(Index entry) { columns[entry] = first_col + csr.columns[entry]; });
  }
  return builder.finish();
}

PatternPtr pattern_union(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (a == b) return a;
  const CsrView left = a->csr;
  const CsrView right = b->csr;
  const Array<Index> added = count_shared(device, right, left, false);
  const Index added_count = total_of(added);
  if (added_count == 0) return a;
  const PatternBuilder builder(device, left.rows, left.cols, left.nnz + added_count);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const Index* before = added.data();
  for_each(device, left.rows + 1,
           [=] LACUNA_HD(Index row) { offsets.set(row, left.offsets[row] + before[right.offsets[row]]); });
  for_each_entry(device, left, [=] LACUNA_HD(Index row, Index entry) {
    columns[entry + before[right.lower_bound(row, left.columns[entry])]] = left.columns[entry];
  });
  for_each_entry(device, right, [=] LACUNA_HD(Index row, Index entry) {
    if (before[entry + 1] > before[entry])
      columns[before[entry] + left.lower_bound(row, right.columns[entry])] = right.columns[entry];
  });
  return builder.finish();
}

PatternPtr pattern_intersection(Device& device, const PatternPtr& a, const PatternPtr& b) {
  if (a == b) return a;
  const CsrView left = a->csr;
  const Array<Index> kept = count_shared(device, left, b->csr, true);
  const Index nnz = total_of(kept);
  if (nnz == left.nnz) return a;
  const PatternBuilder builder(device, left.rows, left.cols, nnz);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const Index* before = kept.data();
  for_each(device, left.rows + 1, [=] LACUNA_HD(Index row) { offsets.set(row, before[left.offsets[row]]); });
  for_each(device, left.nnz, [=] LACUNA_HD(Index entry) {
    if (before[entry + 1] > before[entry]) columns[before[entry]] = left.columns[entry];
  });
  return builder.finish();
}

BufferPtr with_other_width(Device& device, Offsets indices, Index count) {
  BufferPtr buffer = device.allocate(count, indices.wide ? 4 : 8);
  const OffsetWriter converted{buffer->data(), !indices.wide};
  for_each(device, count, [=] LACUNA_HD(Index i) { converted.set(i, indices[i]); });
  return buffer;
}

bool same_entries(Device& device, const Pattern& a, const Pattern& b) {
  const CsrView left = a.csr;
  const CsrView right = b.csr;
  if (&a == &b) return true;
  if (left.rows != right.rows || left.cols != right.cols || left.nnz != right.nnz) return false;
  return find_first(device, greater(left.rows, left.nnz), [=] LACUNA_HD(Index i) {
           return (i < left.rows && left.offsets[i] != right.offsets[i]) ||
                  (i < left.nnz && left.columns[i] != right.columns[i]);
         }) < 0;
}

std::shared_ptr<const Rearranged> transposed_pattern(const PatternPtr& pattern) {
  return cached(pattern, pattern->transposed,
                [&] { return build_transpose(pattern->device(), pattern->csr); });
}

}  // namespace lacuna::detail
