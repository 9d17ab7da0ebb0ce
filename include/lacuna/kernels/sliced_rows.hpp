#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// Decodes the sliced and block formats one row at a time, on either back end.
namespace lacuna::detail {

/// A matrix in the sliced or the block format. `values` only says whether to conjugate.
struct SlicedMatrix {
  CsrView csr;
  CsrValues values;
  SlicedView sliced;

  /// How many units of work may hold part of a row.
  Index pieces() const { return sliced.chunk_count; }
};
using SlicedSpmv = SpmvOf<SlicedMatrix>;

/// Reads data that a kernel needs once, without pushing x out of the caches.
template <class T>
LACUNA_INLINE T load_once(const T* address) {
#ifdef __CUDA_ARCH__
  if constexpr (std::is_same_v<T, Complex<float>>) {
    const float2 pair = __ldcs(reinterpret_cast<const float2*>(address));
    return {pair.x, pair.y};
  } else if constexpr (std::is_same_v<T, Complex<double>>) {
    const double2 pair = __ldcs(reinterpret_cast<const double2*>(address));
    return {pair.x, pair.y};
  } else {
    return __ldcs(address);
  }
#else
  return *address;
#endif
}

/// The row that one lane of a slice works on.
struct LaneRow {
  std::int32_t row;    // -1 if it has none.
  std::int32_t slots;  // How many slots to visit.
};

LACUNA_INLINE LaneRow row_of_lane(const SlicedView& sliced, const Slice& slice, Index slice_number,
                                  int lane) {
  const auto position = static_cast<std::uint32_t>(slice_number) * warp_lanes + lane;
  if (slice.kind == SliceKind::diagonals) return {static_cast<std::int32_t>(position), slice.width};
  const Lane entry = sliced.lanes[position];
  if (entry.length == Lane::no_row) return {-1, 0};
  return {static_cast<std::int32_t>(position - position % SlicedView::window + entry.row), entry.length};
}

/// Reads x for a column. Padding has the column -1 and the value 0, so that it never reads x.
template <class X>
struct Gather {
  const X* x;
  LACUNA_INLINE X operator()(int column) const { return column >= 0 ? x[column] : X{}; }
};

/// Sums value * x[column_of(k)] over the slots. All of a batch's loads are issued before the first is used.
template <int Batch, class V, class GatherX, class ColumnOf>
LACUNA_INLINE auto sum_slots(int slots, const V* values, bool conjugated, GatherX gather,
                             ColumnOf column_of) {
  using X = decltype(gather(0));
  X sum{};
  for (int first = 0; first < slots; first += Batch) {
    int columns[Batch];
    V factors[Batch];
    X gathered[Batch];
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) columns[n] = first + n < slots ? column_of(first + n) : -1;
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n)
      factors[n] = first + n < slots ? load_once(values + Index{first + n} * warp_lanes) : V{};
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) gathered[n] = gather(columns[n]);
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) sum = multiply_add(conjugate(factors[n], conjugated), gathered[n], sum);
  }
  return sum;
}

/// One lane's share of a chunk: every 32nd entry.
template <int Batch, class V, class GatherX>
LACUNA_INLINE auto sum_chunk_lane(const SlicedSpmv& product, const RowChunk& chunk, Index row_length,
                                  int lane, GatherX gather) {
  const SlicedView& sliced = product.sliced;
  const int count =
      static_cast<int>(lesser<Index>(row_length - Index{chunk.number} * RowChunk::span, RowChunk::span));
  const std::uint32_t* columns = sliced.long_columns + chunk.first + lane;
  const V* values = static_cast<const V*>(sliced.values) + sliced.first_long_value + chunk.first + lane;
  return sum_slots<Batch>(
      (count - lane + warp_lanes - 1) / warp_lanes, values, product.values.conjugated, gather,
      [&](int k) { return static_cast<int>(load_once(columns + Index{k} * warp_lanes)); });
}

/// `gather` may return several columns of a dense matrix at once.
template <int Batch, class V, class Product, class GatherX>
LACUNA_INLINE auto sum_sliced_row(const Product& product, const Slice& slice, int lane, LaneRow mine,
                                  GatherX gather) {
  const bool conjugated = product.values.conjugated;
  const SlicedView& sliced = product.sliced;
  const V* values = static_cast<const V*>(sliced.values) + Index{slice.first_slot} * warp_lanes + lane;
  const std::uint32_t* words = sliced.words + slice.first_word;
  if (slice.kind == SliceKind::diagonals) {
    const auto* diagonals = reinterpret_cast<const Diagonal*>(words);
    return sum_slots<Batch>(mine.slots, values, conjugated, gather, [&](int k) {
      const Diagonal diagonal = diagonals[k];
      return (diagonal.lanes >> lane & 1U) != 0 ? mine.row + diagonal.offset : -1;
    });
  }
  if (slice.kind == SliceKind::offsets16) {
    const auto* offsets = reinterpret_cast<const std::uint16_t*>(words) + lane;
    const std::uint32_t* bases = words + Index{slice.width} * (warp_lanes / 2);
    return sum_slots<Batch>(mine.slots, values, conjugated, gather, [&](int k) {
      return static_cast<int>(bases[k] + load_once(offsets + Index{k} * warp_lanes));
    });
  }
  if (slice.kind == SliceKind::columns32) {
    return sum_slots<Batch>(mine.slots, values, conjugated, gather, [&](int k) {
      return static_cast<int>(load_once(words + Index{k} * warp_lanes + lane));
    });
  }
  const int size = sliced.block_size;
  const std::uint32_t* next_block =
      sliced.words + product.csr.offsets[mine.row - mine.row % size] / (Index{size} * size);
  int first_column = 0;
  int within = size;
  return sum_slots<Batch>(mine.slots, values, conjugated, gather, [&](int /*k*/) {
    if (within == size) {
      first_column = static_cast<int>(*next_block++);
      within = 0;
    }
    return first_column + within++;
  });
}

/// The products of the rows [begin, end), on the CPU. `begin` starts a window, and `end` ends one or the
/// matrix.
template <class V, class X>
void multiply_rows(const SlicedSpmv& product, Index begin, Index end, X* products) {
  const SlicedView& sliced = product.sliced;
  const auto gather = [&](int column) {
    return Gather<X>{static_cast<const X*>(product.x)}(
        column < -1 ? static_cast<int>(sliced.hot_columns[~column - 1]) : column);
  };
  for (Index number = begin / warp_lanes; number * warp_lanes < end; ++number) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      const LaneRow mine = row_of_lane(sliced, sliced.slices[number], number, lane);
      if (mine.row >= 0)
        products[mine.row - begin] = sum_sliced_row<1, V>(product, sliced.slices[number], lane, mine, gather);
    }
  }
  Index piece = partition_point(0, sliced.chunk_count, [&](Index i) { return sliced.chunks[i].row < begin; });
  for (; piece < sliced.chunk_count && sliced.chunks[piece].row < end; ++piece) {
    const RowChunk part = sliced.chunks[piece];
    X& sum = products[part.row - begin];
    if (part.number == 0) sum = X{};
    for (int lane = 0; lane < warp_lanes; ++lane)
      sum = sum + sum_chunk_lane<1, V>(product, part, product.csr.length(part.row), lane, gather);
  }
}

}  // namespace lacuna::detail
