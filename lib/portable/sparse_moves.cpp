#include "portable/sparse_moves.hpp"

#include "core/element_products.hpp"
#include "portable/for_each.hpp"
#include "portable/patterns.hpp"

namespace lacuna::detail {
namespace {

template <class T>
LACUNA_INLINE T look_up(const Lookup& source, Position at) {
  if (source.transposed) at = {at.col, at.row};
  if (source.csr.offsets.data != nullptr) at = {source.csr.find(at.row, at.col), 0};
  return at.row < 0 ? T{} : load_as<T>(source.values, source.dtype, at);
}

template <class T>
void sample_entries(Device& device, CsrView entries, T* out, Lookup source) {
  for_each_entry(device, entries, [=] LACUNA_HD(Index row, Index entry) {
    out[entry] = look_up<T>(source, {row, entries.columns[entry]});
  });
}

template <class T>
void sample_block_values(Device& device, BlockIndex index, Index count, T* out, Lookup source) {
  for_each(device, count, [=] LACUNA_HD(Index i) {
    const BlockElement element = locate_value(index, i);
    const Index first = index.first_row(element.block);
    out[i] = look_up<T>(source, {first + element.outer, first + element.inner});
  });
}

template <class T>
void add_typed_entries(Device& device, Strided out, Multiplier weight, Lookup sparse) {
  for_each_entry(device, sparse.csr, [=] LACUNA_HD(Index row, Index entry) {
    const Index col = sparse.csr.columns[entry];
    T& element = out.element<T>(sparse.transposed ? Position{col, row} : Position{row, col});
    element = element + scaled(weight.as<T>(), load_as<T>(sparse.values, sparse.dtype, {entry, 0}));
  });
}

/// For a source column, the result's columns that select it.
struct ColumnMatches {
  Range range;
  const std::uint32_t* sorted;     // The list in ascending order; null for a range.
  const std::uint32_t* positions;  // Where each came from; null if the list was in order.

  struct Span {
    Index first;
    Index count;
  };

  LACUNA_INLINE Span of(Index col) const {
    if (sorted == nullptr) {
      const Index position = (col - range.first) / range.step;
      return {position,
              position >= 0 && position < range.count && range.first + position * range.step == col ? 1 : 0};
    }
    const Index first = partition_point(0, range.count, [&](Index i) { return sorted[i] < col; });
    return {first, partition_point(first, range.count, [&](Index i) { return sorted[i] <= col; }) - first};
  }
  LACUNA_INLINE Index column(Index match) const { return positions != nullptr ? positions[match] : match; }
};

}  // namespace

void sample(Device& device, const CsrView& entries, const DenseState& out, const Lookup& source) {
  dispatch(out.dtype,
           [&]<class T>(T) { sample_entries(device, entries, static_cast<T*>(out.data), source); });
}

void sample_blocks(Device& device, const BlockShape& shape, Layout layout, const DenseState& out,
                   const Lookup& source) {
  Lookup oriented = source;
  oriented.transposed = source.transposed != (layout == Layout::col_major);
  dispatch(out.dtype, [&]<class T>(T) {
    sample_block_values(device, shape.index, shape.values, static_cast<T*>(out.data), oriented);
  });
}

void add_entries(Device& device, const DenseState& out, const Multiplier& weight, const Lookup& sparse) {
  dispatch(out.dtype, [&]<class T>(T) { add_typed_entries<T>(device, strided(out), weight, sparse); });
}

PatternPtr block_diagonal_pattern(Device& device, const BlockShape& shape) {
  const PatternBuilder builder(device, shape.rows, shape.rows, shape.values);
  const OffsetWriter offsets = builder.offsets();
  std::int32_t* columns = builder.columns();
  const BlockIndex index = shape.index;
  const CsrView csr = builder.csr();
  for_each(device, csr.rows + 1, [=] LACUNA_HD(Index row) {
    if (row == csr.rows) return offsets.set(row, csr.nnz);
    const Index k = block_of_row(index, row);
    offsets.set(row, index.first_value(k) + (row - index.first_row(k)) * index.size(k));
  });
  for_each(device, csr.nnz, [=] LACUNA_HD(Index entry) {
    const BlockElement element = locate_value(index, entry);
    columns[entry] = static_cast<std::int32_t>(index.first_row(element.block) + element.inner);
  });
  return builder.finish();
}

Rearranged select_pattern(Device& device, const CsrView& csr, const Selection& rows, const Selection& cols) {
  require_sortable("selection", csr.nnz);
  const SelectionView row_at(rows);
  const SelectionView col_at(cols);
  ColumnMatches matches{cols.range, reinterpret_cast<const std::uint32_t*>(col_at.list), nullptr};
  Array<std::uint32_t> sorted;
  Array<std::uint32_t> positions;
  if (cols.list && !cols.list->ascending) {
    sorted = tabulate<std::uint32_t>(device, cols.range.count, [=] LACUNA_HD(Index i) { return col_at[i]; });
    positions = device.sort(sorted, bits_for(csr.cols));
    matches = {cols.range, sorted.data(), positions.data()};
  }

  // The candidates are the entries of the selected rows. Each gives as many entries as its column has
  // matches.
  const Array<Index> row_starts =
      prefix_sums(device, rows.range.count, [=] LACUNA_HD(Index i) { return csr.length(row_at[i]); });
  const CsrView candidates{rows.range.count, csr.cols, total_of(row_starts), {row_starts.data(), true}};
  const Array<Index> starts = filled_with_bytes<Index>(device, candidates.nnz + 1, 0);
  Index* start = starts.data();
  for_each_entry(device, candidates, [=] LACUNA_HD(Index i, Index candidate) {
    start[candidate] =
        matches.of(csr.columns[csr.offsets[row_at[i]] + candidate - candidates.offsets[i]]).count;
  });
  device.exclusive_scan(start, starts.size);
  const Index nnz = total_of(starts);
  require_sortable("selection", nnz);

  auto keys = device.array<std::uint64_t>(nnz);
  auto sources = device.array<std::uint32_t>(nnz);
  std::uint64_t* key = keys.data();
  std::uint32_t* source = sources.data();
  const int shift = bits_for(cols.range.count);
  for_each_entry(device, candidates, [=] LACUNA_HD(Index i, Index candidate) {
    const Index entry = csr.offsets[row_at[i]] + candidate - candidates.offsets[i];
    const ColumnMatches::Span span = matches.of(csr.columns[entry]);
    for (Index k = 0; k < span.count; ++k) {
      key[start[candidate] + k] = static_cast<std::uint64_t>(i << shift | matches.column(span.first + k));
      source[start[candidate] + k] = static_cast<std::uint32_t>(entry);
    }
  });
  if (matches.positions != nullptr || cols.range.step < 0) {
    const Array<std::uint32_t> order = device.sort(keys, bits_for(rows.range.count) + shift);
    const std::uint32_t* from = order.data();
    sources = tabulate<std::uint32_t>(device, nnz, [=] LACUNA_HD(Index i) { return source[from[i]]; });
  }
  return {pattern_from_keys(device, rows.range.count, cols.range.count, keys), sources};
}

}  // namespace lacuna::detail
