#pragma once

#include "lacuna/kernels/sliced_views.hpp"

// Decodes the sliced and block formats one row at a time, on either back end.
namespace lacuna::detail {

/// A matrix in the sliced or the block format. `values` says whether to conjugate.
struct SlicedMatrix {
  CsrView csr;
  CsrValues values;
  SlicedView sliced;

  /// How many units of work may hold part of a row.
  Index pieces() const { return sliced.chunk_count; }
};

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

/// One lane's values, 32 apart. load() starts to read one, and decode() finishes.
template <class V>
struct StoredValues {
  const V* first;

  LACUNA_INLINE V load(int slot) const { return load_once(first + Index{slot} * warp_lanes); }
  LACUNA_INLINE static V decode(V value) { return value; }
};

/// The same where each is a number in a table.
template <class V>
struct CodedValues {
  const std::uint8_t* first;
  const V* table;

  LACUNA_INLINE unsigned load(int slot) const { return load_once(first + Index{slot} * warp_lanes); }
  LACUNA_INLINE V decode(unsigned code) const { return table[code]; }
};

template <class V, class Product>
LACUNA_INLINE auto lane_values(const Product& product, Index first) {
  if constexpr (requires { product.table; }) {
    return CodedValues<V>{static_cast<const std::uint8_t*>(product.sliced.values) + first,
                          static_cast<const V*>(product.table)};
  } else {
    return StoredValues<V>{static_cast<const V*>(product.sliced.values) + first};
  }
}

/// Sums value * x[column_of(k)] over the slots. All of a batch's loads are issued before the first is used.
template <int Batch, class Values, class GatherX, class ColumnOf>
LACUNA_INLINE auto sum_slots(int slots, Values values, bool conjugated, GatherX gather, ColumnOf column_of) {
  using X = decltype(gather(0));
  using Loaded = decltype(values.load(0));
  X sum{};
  for (int first = 0; first < slots; first += Batch) {
    int columns[Batch];
    Loaded factors[Batch];
    X gathered[Batch];
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) columns[n] = first + n < slots ? column_of(first + n) : -1;
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) factors[n] = first + n < slots ? values.load(first + n) : Loaded{};
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) gathered[n] = gather(columns[n]);
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n)
      sum = multiply_add(conjugate(values.decode(factors[n]), conjugated), gathered[n], sum);
  }
  return sum;
}

/// `gather` may return several columns of a dense matrix at once.
template <int Batch, class V, class Product, class GatherX>
LACUNA_INLINE auto sum_sliced_row(const Product& product, const Slice& slice, int lane, LaneRow mine,
                                  GatherX gather) {
  const bool conjugated = product.values.conjugated;
  const SlicedView& sliced = product.sliced;
  const auto values = lane_values<V>(product, Index{slice.first_slot} * warp_lanes + lane);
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
  if (slice.kind == SliceKind::pages16) {
    const auto* indices = reinterpret_cast<const std::uint16_t*>(words + Pages::count) + lane;
    return sum_slots<Batch>(mine.slots, values, conjugated, gather, [&](int k) {
      const unsigned index = load_once(indices + Index{k} * warp_lanes);
      return static_cast<int>(words[index >> Pages::bits] + index % Pages::span);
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

}  // namespace lacuna::detail
