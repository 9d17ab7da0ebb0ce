#include "storage/patterns.hpp"

#include "base/message.hpp"
#include "device/for_each.hpp"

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

namespace {

void write_offsets(Device& device, OffsetWriter offsets, const Index* starts, Index count) {
  for_each(device, count, [=] LACUNA_HD(Index row) { offsets.set(row, starts[row]); });
}

PatternPtr copy_of(Device& device, CsrView csr) {
  const PatternBuilder builder(device, csr.rows, csr.cols, csr.nnz);
  const OffsetWriter offsets = builder.offsets();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) { offsets.set(row, csr.offsets[row]); });
  device.copy(builder.columns(), csr.columns, csr.nnz * Index{sizeof(std::int32_t)});
  return builder.finish();
}

}  // namespace

void PatternBuilder::copy_offsets(const Index* starts) const {
  write_offsets(offsets_->device(), offsets(), starts, csr_.rows + 1);
}

void refuse_result(const CsrView& csr, Index element_bytes, const OutOfMemory& cause) {
  fail<OutOfMemory>("a sparse result of ", csr.rows, " x ", csr.cols, " has ", csr.nnz,
                    " entries, and needs ",
                    csr.nnz * (element_bytes + 4) + (csr.rows + 1) * (csr.nnz > largest_dimension ? 8 : 4),
                    " bytes: ", cause.what());
}

PatternBuilder product_builder(Device& device, Index rows, Index cols, Index nnz, Index element_bytes) {
  try {
    return {device, rows, cols, nnz};
  } catch (const OutOfMemory& error) {
    refuse_result({rows, cols, nnz}, element_bytes, error);
  }
}

PatternPtr PatternBuilder::finish(bool is_diagonal) const {
  return make_pattern(csr_, offsets_, columns_, false, is_diagonal);
}

PatternPtr make_pattern(const CsrView& csr, BufferPtr offsets, BufferPtr columns, bool is_borrowed,
                        bool is_diagonal) {
  auto pattern = std::make_shared<Pattern>();
  pattern->is_borrowed = is_borrowed;
  pattern->is_diagonal = is_diagonal;
  pattern->csr = csr;
  pattern->offsets = std::move(offsets);
  pattern->columns = std::move(columns);
  pattern->cuts = cut_into_tiles(pattern->device(), csr);
  return pattern;
}

PatternPtr owned(const PatternPtr& pattern) {
  struct OwnCopy {
    PatternPtr pattern;
  };
  if (!pattern->is_borrowed) return pattern;
  return cached<OwnCopy>(pattern, [&] { return OwnCopy{copy_of(pattern->device(), pattern->csr)}; })->pattern;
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
  return builder.finish(rows == entries && cols == entries);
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

BufferPtr with_other_width(Device& device, Offsets indices, Index count) {
  BufferPtr buffer = device.allocate(count, indices.wide ? 4 : 8);
  const OffsetWriter converted{buffer->data(), !indices.wide};
  for_each(device, count, [=] LACUNA_HD(Index i) { converted.set(i, indices[i]); });
  return buffer;
}

bool has_row_beyond(Device& device, CsrView csr, Index length) {
  return find_first(device, csr.rows, [=] LACUNA_HD(Index row) { return csr.length(row) > length; }) >= 0;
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

}  // namespace lacuna::detail
