#pragma once

#include "lacuna/kernels/csr_rows.hpp"
#include "lacuna/kernels/sliced_rows.hpp"

// Products with a vector, for every format that is made of slices. Two of them hold only some of the values.
// If new values don't fit those, `misfit` is set on the device, and their kernels read CSR instead.
namespace lacuna::detail {

/// Slices with one byte for each value. The table starts with 0, for padding.
struct CodedMatrix : SlicedMatrix {
  const void* table = nullptr;
  const int* misfit = nullptr;
};

/// A slot of a `diagonals` slice, and where its values are, counted in slots from the slice's first. A
/// diagonal below the main one reads the values of its mirror image, which span two consecutive earlier
/// slices.
struct alignas(16) MirroredSlot {
  static constexpr std::int32_t none = 0x7fffffff;

  Diagonal diagonal;
  std::int32_t begins;
  std::int32_t ends;  // `none` if the slice has the values itself.

  LACUNA_INLINE bool is_borrowed() const { return ends != none; }
  LACUNA_INLINE bool has(int lane) const { return (diagonal.lanes >> lane & 1U) != 0; }
  LACUNA_INLINE Index position(int lane) const {
    const int shifted = lane + (is_borrowed() ? diagonal.offset & (warp_lanes - 1) : 0);
    return Index{shifted < warp_lanes ? begins : ends} * warp_lanes + (shifted & (warp_lanes - 1));
  }
};

/// Slices with one triangle's values. In a `diagonals` slice, first_word is an index into `mirrors`. Other
/// slices store all their values.
struct MirroredMatrix : SlicedMatrix {
  const MirroredSlot* mirrors = nullptr;
  bool is_hermitian = false;
  const int* misfit = nullptr;
};

template <int Batch, class V, class X>
LACUNA_INLINE X sum_mirrored_row(const SpmvOf<MirroredMatrix>& product, const Slice& slice, int lane,
                                 int row) {
  const MirroredSlot* slots = product.mirrors + slice.first_word;
  const V* values = static_cast<const V*>(product.sliced.values) + Index{slice.first_slot} * warp_lanes;
  const X* x = static_cast<const X*>(product.x);
  X sum{};
  for (int first = 0; first < slice.width; first += Batch) {
    V factors[Batch];
    X gathered[Batch];
    bool conjugates[Batch];
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) {
      const MirroredSlot slot = first + n < slice.width ? slots[first + n] : MirroredSlot{};
      factors[n] = slot.has(lane) ? values[slot.position(lane)] : V{};
      gathered[n] = slot.has(lane) ? x[row + slot.diagonal.offset] : X{};
      conjugates[n] = product.values.conjugated != (product.is_hermitian && slot.is_borrowed());
    }
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n)
      sum = multiply_add(conjugate(factors[n], conjugates[n]), gathered[n], sum);
  }
  return sum;
}

template <class View>
LACUNA_INLINE bool has_misfit([[maybe_unused]] const View& view) {
  if constexpr (requires { view.misfit; }) {
    return *view.misfit != 0;
  } else {
    return false;
  }
}

template <int Batch, class V, class View, class GatherX>
LACUNA_INLINE auto sum_slice_lane(const SpmvOf<View>& product, const Slice& slice, int lane, LaneRow mine,
                                  GatherX gather) {
  using X = decltype(gather(0));
  if (has_misfit(product))
    return sum_entries<V, X>(product, product.csr.offsets[mine.row],
                             product.csr.offsets[Index{mine.row} + 1]);
  if constexpr (std::same_as<View, MirroredMatrix>) {
    if (slice.kind == SliceKind::diagonals)
      return sum_mirrored_row<Batch, V, X>(product, slice, lane, mine.row);
  }
  return sum_sliced_row<Batch, V>(product, slice, lane, mine, gather);
}

/// One lane's share of a chunk: every 32nd entry.
template <int Batch, class V, class View, class GatherX>
LACUNA_INLINE auto sum_chunk_lane(const SpmvOf<View>& product, const RowChunk& chunk, Index row_length,
                                  int lane, GatherX gather) {
  const SlicedView& sliced = product.sliced;
  const Index skipped = Index{chunk.number} * RowChunk::span;
  const int count = static_cast<int>(lesser<Index>(row_length - skipped, RowChunk::span));
  if (has_misfit(product)) {
    const Index first = product.csr.offsets[chunk.row] + skipped;
    return sum_entries<V, decltype(gather(0))>(product, first + lane, first + count, warp_lanes);
  }
  const std::uint32_t* columns = sliced.long_columns + chunk.first + lane;
  return sum_slots<Batch>(
      (count - lane + warp_lanes - 1) / warp_lanes,
      lane_values<V>(product, sliced.first_long_value + chunk.first + lane), product.values.conjugated,
      gather, [&](int k) { return static_cast<int>(load_once(columns + Index{k} * warp_lanes)); });
}

/// The products of the rows [begin, end), on the CPU. `begin` starts a window, and `end` ends one or the
/// matrix.
template <class V, std::derived_from<SlicedMatrix> View, class X>
void multiply_rows(const SpmvOf<View>& product, Index begin, Index end, X* products) {
  const SlicedView& sliced = product.sliced;
  const auto gather = [&](int column) {
    return Gather<X>{static_cast<const X*>(product.x)}(
        column < -1 ? static_cast<int>(sliced.hot_columns[~column - 1]) : column);
  };
  for (Index number = begin / warp_lanes; number * warp_lanes < end; ++number) {
    for (int lane = 0; lane < warp_lanes; ++lane) {
      const LaneRow mine = row_of_lane(sliced, sliced.slices[number], number, lane);
      if (mine.row >= 0)
        products[mine.row - begin] = sum_slice_lane<1, V>(product, sliced.slices[number], lane, mine, gather);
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
