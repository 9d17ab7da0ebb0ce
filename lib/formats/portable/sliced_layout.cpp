// Writes the index words and the values of the sliced and block formats.
#include "base/message.hpp"
#include "device/for_each.hpp"
#include "formats/slice_rows.hpp"
#include "lacuna/kernels/sliced_rows.hpp"

namespace lacuna::detail {
namespace {

/// A column as a 32-bit index word.
LACUNA_INLINE std::uint32_t encode(const SlicedView& layout, std::int32_t column) {
  const auto plain = static_cast<std::uint32_t>(column);
  const Index position =
      partition_point(0, layout.hot_count, [&](Index i) { return layout.hot_columns[i] < plain; });
  return position < layout.hot_count && layout.hot_columns[position] == plain
             ? ~static_cast<std::uint32_t>(position + 1)
             : plain;
}

/// Calls copy(position among the long rows' entries, entry) for each entry of a chunk.
template <class Copy>
LACUNA_INLINE void each_of_chunk(const CsrView& csr, const RowChunk& chunk, Copy copy) {
  const Index first = csr.offsets[chunk.row] + Index{chunk.number} * RowChunk::span;
  const Index count = lesser<Index>(csr.offsets[chunk.row + 1] - first, RowChunk::span);
  each_lane([&](int lane) {
    for (Index k = lane; k < count; k += warp_lanes) copy(chunk.first + k, first + k);
  });
}

void write_long_columns(Device& device, CsrView csr, SlicedView layout, std::uint32_t* columns) {
  for_each<warp_lanes>(device, layout.chunk_count, [=] LACUNA_HD(Index number) {
    each_of_chunk(csr, layout.chunks[number], [&](Index position, Index entry) {
      columns[position] = encode(layout, csr.columns[entry]);
    });
  });
}

void write_words(Device& device, CsrView csr, SlicedView layout, std::uint32_t* all_words) {
  for_each<warp_lanes>(device, layout.slice_count, [=] LACUNA_HD(Index number) {
    const Slice slice = layout.slices[number];
    std::uint32_t* words = all_words + slice.first_word;
    SliceRows rows(csr, layout.lanes, number);
    if (slice.kind == SliceKind::diagonals) {
      rows.merge_diagonals(number, slice.width, [&](int slot, Diagonal diagonal) {
        one_lane([&] { reinterpret_cast<Diagonal*>(words)[slot] = diagonal; });
      });
      return;
    }
    if (slice.kind == SliceKind::pages16) {
      auto* indices = reinterpret_cast<std::uint16_t*>(words + Pages::count);
      rows.cover_with_pages([&](int page, int base, int lane, int k) {
        const int position = rows.columns[lane][k] - base;
        if (position == 0) words[page] = static_cast<std::uint32_t>(base);
        indices[k * warp_lanes + lane] = static_cast<std::uint16_t>(page << Pages::bits | position);
      });
      return;
    }
    for (int k = 0; k < slice.width; ++k) {
      PerLane<int> column;
      each_lane([&](int lane) { column[lane] = k < rows.length[lane] ? rows.columns[lane][k] : no_column; });
      if (slice.kind == SliceKind::columns32) {
        each_lane([&](int lane) { words[k * warp_lanes + lane] = encode(layout, column[lane]); });
        continue;
      }
      const int base = lanes_min([&](int lane) { return column[lane]; });
      each_lane([&](int lane) {
        reinterpret_cast<std::uint16_t*>(words)[k * warp_lanes + lane] =
            static_cast<std::uint16_t>(column[lane] - base);
      });
      one_lane([&] { words[slice.width * (warp_lanes / 2) + k] = static_cast<std::uint32_t>(base); });
    }
  });
}

/// The index words of a `diagonals` slice.
struct DiagonalLists {
  const std::uint32_t* words;
  int words_per_slot;
  int words_per_step;  // Of Slice::first_word.

  LACUNA_INLINE const std::uint32_t* of(const Slice& slice) const {
    return words + Index{slice.first_word} * words_per_step;
  }
  LACUNA_INLINE std::uint32_t hash(const Slice& slice, int bits) const {
    std::uint32_t mixed = 0;
    for (int i = 0; i < words_per_slot * slice.width; ++i)
      mixed = (mixed ^ (mixed >> 15) ^ of(slice)[i]) * 0x9e3779b1U;
    return mixed >> (32 - bits);
  }
};

template <class V>
void pack_typed(Device& device, SlicedView layout, CsrView csr, CsrValues values, bool skips_diagonals) {
  V* long_values = static_cast<V*>(const_cast<void*>(layout.values)) + layout.first_long_value;
  for_each<warp_lanes>(device, layout.chunk_count, [=] LACUNA_HD(Index number) {
    each_of_chunk(csr, layout.chunks[number],
                  [&](Index position, Index entry) { long_values[position] = *values.address<V>(entry); });
  });
  for_each(device, layout.slice_count * warp_lanes, [=] LACUNA_HD(Index position) {
    const int lane = static_cast<int>(position % warp_lanes);
    const Slice slice = layout.slices[position / warp_lanes];
    if (skips_diagonals && slice.kind == SliceKind::diagonals) return;
    const LaneRow mine = row_of_lane(layout, slice, position / warp_lanes, lane);
    const auto* diagonals = reinterpret_cast<const Diagonal*>(layout.words + slice.first_word);
    V* out = static_cast<V*>(const_cast<void*>(layout.values)) + Index{slice.first_slot} * warp_lanes + lane;
    Index entry = mine.row >= 0 ? csr.offsets[mine.row] : 0;
    // A batch reads whole sectors of its row before other lanes' rows push them out of the cache.
    constexpr int batch = 8;
    for (int first = 0; first < slice.width; first += batch) {
      V loaded[batch];
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) {
        const bool present = first + n < mine.slots && (slice.kind != SliceKind::diagonals ||
                                                        (diagonals[first + n].lanes >> lane & 1U) != 0);
        loaded[n] = present ? *values.address<V>(entry) : V{};
        entry += present ? 1 : 0;
      }
      LACUNA_UNROLL
      for (int n = 0; n < batch; ++n) {
        if (first + n < slice.width) out[Index{first + n} * warp_lanes] = loaded[n];
      }
    }
  });
}

}  // namespace

void share_diagonals(Device& device, const Array<Slice>& all, const void* words, int words_per_slot,
                     int words_per_step) {
  constexpr int bits = 14;
  const DiagonalLists lists{static_cast<const std::uint32_t*>(words), words_per_slot, words_per_step};
  const auto table = filled_with_bytes<unsigned long long>(device, Index{1} << bits, 0xff);
  unsigned long long* first_with_hash = table.data();
  Slice* slices = all.data();
  for_each(device, all.size, [=] LACUNA_HD(Index number) {
    const Slice slice = slices[number];
    if (slice.kind != SliceKind::diagonals) return;
    atomic_lower(first_with_hash + lists.hash(slice, bits), static_cast<unsigned long long>(number));
  });
  for_each(device, all.size, [=] LACUNA_HD(Index number) {
    const Slice slice = slices[number];
    if (slice.kind != SliceKind::diagonals) return;
    const auto first = static_cast<Index>(first_with_hash[lists.hash(slice, bits)]);
    const Slice model = slices[first];
    bool equal = first != number && model.width == slice.width;
    for (int i = 0; i < words_per_slot * slice.width && equal; ++i)
      equal = lists.of(slice)[i] == lists.of(model)[i];
    if (equal) slices[number].first_word = model.first_word;
  });
}

SlicedLayout build_layout(Device& device, const CsrView& csr, const Slicing& slicing, Format format) {
  const bool blocks = format == Format::block;
  const Footprint footprint = blocks ? slicing.analysis.block : slicing.analysis.sliced;
  if (!fits_slices(footprint))
    fail<OutOfMemory>("set_format: ", csr.nnz,
                      " entries are too many for the 32-bit positions of this format");
  const SliceShape* shapes = slicing.shapes.data();
  const Index count = slicing.shapes.size;
  const Array<Index> slots = prefix_sums(
      device, count, [=] LACUNA_HD(Index i) { return blocks ? shapes[i].longest_row : shapes[i].width; });
  const Array<Index> words = prefix_sums(device, count, [=] LACUNA_HD(Index i) {
    return blocks ? 0 : words_of(static_cast<SliceKind>(shapes[i].kind), shapes[i].width);
  });
  const Index* slot = slots.data();
  const Index* word = words.data();
  const Array<Slice> slices = tabulate<Slice>(device, count, [=] LACUNA_HD(Index i) {
    return Slice{static_cast<std::uint32_t>(slot[i]), static_cast<std::uint32_t>(word[i]),
                 static_cast<std::int32_t>(slot[i + 1] - slot[i]),
                 blocks ? SliceKind::blocks : static_cast<SliceKind>(shapes[i].kind)};
  });
  SlicedLayout layout{footprint.values,
                      slicing.analysis.block_size,
                      slices,
                      {},
                      slicing.lanes,
                      slicing.chunks,
                      device.array<std::uint32_t>(slicing.analysis.long_entries),
                      blocks ? Array<std::uint32_t>{} : slicing.hot.columns};
  write_long_columns(device, csr, layout.view(nullptr), layout.long_columns.data());
  if (blocks) {
    layout.words = block_columns(device, csr, layout.block_size);
    return layout;
  }
  layout.words = device.array<std::uint32_t>(total_of(words));
  write_words(device, csr, layout.view(nullptr), layout.words.data());
  if (slicing.analysis.diagonal_entries > 0) share_diagonals(device, slices, layout.words.data(), 2, 1);
  return layout;
}

void pack_values(Device& device, const SlicedView& layout, const CsrView& csr, DType dtype,
                 const CsrValues& values, bool skips_diagonals) {
  dispatch(dtype, [&]<class V>(V) { pack_typed<V>(device, layout, csr, values, skips_diagonals); });
}

void pack_codes(Device& device, const SlicedView& layout, const CsrView& csr, const std::uint8_t* codes) {
  pack_typed<std::uint8_t>(device, layout, csr, {codes}, false);
}

}  // namespace lacuna::detail
