// Deals a pattern's rows to slices, and finds the fewest index bytes that each slice can do with.
#include "formats/slicing.hpp"

#include "formats/slice_rows.hpp"
#include "storage/row_chunks.hpp"

namespace lacuna::detail {
namespace {

constexpr int window = SlicedView::window;
constexpr int slices_per_window = window / warp_lanes;

/// Running totals. Integer sums don't depend on the order they are made in.
enum Total : int {
  sorted_windows,
  long_rows,
  slots,
  plain_slots,
  words,
  indexed_slices,
  short_entries,
  diagonal_entries,
  scattered_entries,
  total_count
};

LACUNA_INLINE void add_to(Index* totals, Total which, Index amount) {
  if (amount != 0) atomic_add(totals + which, amount);
}

/// A row far longer than its window's mean would pad the 31 rows beside it, so warps take it in chunks.
LACUNA_INLINE bool is_long(const CsrView& csr, Index row) {
  const Index first = row - row % window;
  const Index end = lesser(first + window, csr.rows);
  const Index length = csr.length(row);
  return length >= Lane::no_row ||
         (length - 16) * (end - first) > 3 * (csr.offsets[end] - csr.offsets[first]);
}

/// The most diagonals that take no more bytes than 16-bit offsets would, for 8-byte values.
LACUNA_INLINE int most_diagonals(int longest_row) {
  constexpr int slot_bytes = warp_lanes * 8;
  constexpr int lane_bytes = warp_lanes * 2;
  return lesser((longest_row * (slot_bytes + lane_bytes + 4) + lane_bytes) / (slot_bytes + 8), 255);
}

LACUNA_INLINE SliceShape measure(SliceRows& rows) {
  const auto longest = static_cast<std::uint8_t>(lanes_max([&](int lane) { return rows.length[lane]; }));
  return {longest, longest, static_cast<std::uint8_t>(SliceKind::columns32), 0,
          lanes_sum([&](int lane) { return rows.length[lane]; })};
}

/// With the rows in their own order: each lane's length, and whether the slice can share offsets.
void measure_unsorted(Device& device, CsrView csr, Lane* lanes, SliceShape* shapes, Index slices,
                      Index* totals) {
  for_each<warp_lanes>(device, slices, [=] LACUNA_HD(Index slice) {
    const std::uint32_t missing = lanes_where([&](int lane) {
      const Index row = slice * warp_lanes + lane;
      const bool absent = row >= csr.rows || is_long(csr, row);
      lanes[row] = {static_cast<std::uint8_t>(row % window),
                    static_cast<std::uint8_t>(absent ? Lane::no_row : csr.length(row))};
      return absent;
    });
    SliceRows rows(csr, lanes, slice);
    SliceShape shape = measure(rows);
    const int limit = most_diagonals(shape.longest_row);
    const int diagonals =
        missing != 0 ? limit + 1
                     : rows.merge_diagonals(slice, limit, [](int /*slot*/, Diagonal /*diagonal*/) {});
    if (diagonals <= limit) {
      shape.width = static_cast<std::uint8_t>(diagonals);
      shape.kind = static_cast<std::uint8_t>(SliceKind::diagonals);
    }
    const std::uint32_t real_rows =
        lanes_where([&](int lane) { return slice * warp_lanes + lane < csr.rows; });
    one_lane([&] {
      shapes[slice] = shape;
      add_to(totals, long_rows, (missing & real_rows) != 0 ? 1 : 0);
    });
  });
}

/// Sorting costs a window its shared offsets, so it is for windows with few of them and over 1/8 padding.
Array<std::uint8_t> choose_sorted_windows(Device& device, const SliceShape* shapes, Index slices,
                                          Index* totals) {
  return tabulate<std::uint8_t>(device, ceil_div(slices, slices_per_window), [=] LACUNA_HD(Index number) {
    int padded = 0;
    int entries = 0;
    int shared = 0;
    for (Index slice = number * slices_per_window; slice < lesser(slices, (number + 1) * slices_per_window);
         ++slice) {
      padded += shapes[slice].longest_row * warp_lanes;
      entries += shapes[slice].entries;
      shared +=
          shapes[slice].kind == static_cast<std::uint8_t>(SliceKind::diagonals) ? shapes[slice].entries : 0;
    }
    const bool sorts = 2 * shared < entries && 8 * padded > 9 * entries;
    add_to(totals, sorted_windows, sorts ? 1 : 0);
    return sorts;
  });
}

Array<Lane> sort_lanes(Device& device, const Array<Lane>& unsorted, const std::uint8_t* sorts) {
  const Lane* lanes = unsorted.data();
  auto keys = tabulate<std::uint32_t>(device, unsorted.size, [=] LACUNA_HD(Index row) {
    const int length = lanes[row].length;
    const int rank = length == Lane::no_row ? Lane::no_row : Lane::no_row - 1 - length;
    return row - row % window + (sorts[row / window] != 0 ? rank : 0);
  });
  const Array<std::uint32_t> order = device.sort(keys, bits_for(unsorted.size + window));
  const std::uint32_t* from = order.data();
  return tabulate<Lane>(device, unsorted.size, [=] LACUNA_HD(Index i) { return lanes[from[i]]; });
}

/// Slices without shared offsets get 16-bit ones if each slot's columns lie within 2^16 of each other, or
/// if all lie in a few pages, as those of a mesh in a locality order do.
void choose_index_widths(Device& device, CsrView csr, const Lane* lanes, const std::uint8_t* sorts,
                         SliceShape* shapes, Index slices) {
  for_each<warp_lanes>(device, slices, [=] LACUNA_HD(Index slice) {
    const bool shares = lanes_where([&](int /*lane*/) {
                          return shapes[slice].kind == static_cast<std::uint8_t>(SliceKind::diagonals);
                        }) != 0;
    if (shares && sorts[slice / slices_per_window] == 0) return;
    SliceRows rows(csr, lanes, slice);
    SliceShape shape = measure(rows);
    const auto span_of = [&](int low_slot, auto high_slot) {
      return lanes_max([&](int lane) {
               return low_slot < rows.length[lane] ? rows.columns[lane][high_slot(lane)] : 0;
             }) -
             lanes_min([&](int lane) {
               return low_slot < rows.length[lane] ? rows.columns[lane][low_slot] : no_column;
             });
    };
    // Most narrow slices are narrow as a whole, which takes two loads a row to see.
    bool narrow = span_of(0, [&](int lane) { return rows.length[lane] - 1; }) <= 0xffff;
    if (!narrow) {
      narrow = true;
      for (int k = 0; k < shape.width && narrow; ++k)
        narrow = span_of(k, [&](int /*lane*/) { return k; }) <= 0xffff;
    }
    if (narrow) {
      shape.kind = static_cast<std::uint8_t>(SliceKind::offsets16);
    } else if (shape.width > 1 &&
               rows.cover_with_pages([](int /*page*/, int /*base*/, int /*lane*/, int /*k*/) {})) {
      shape.kind = static_cast<std::uint8_t>(SliceKind::pages16);
    }
    one_lane([&] { shapes[slice] = shape; });
  });
}

void add_up_shapes(Device& device, const SliceShape* shapes, Index slices, Index* totals) {
  constexpr int per_lane = 8;
  for_each<warp_lanes>(device, ceil_div(slices, Index{warp_lanes} * per_lane), [=] LACUNA_HD(Index group) {
    const auto add = [&](Total which, auto amount) {
      const int sum = lanes_sum([&](int lane) {
        int part = 0;
        for (Index slice = group * per_lane * warp_lanes + lane;
             slice < lesser(slices, (group + 1) * per_lane * warp_lanes); slice += warp_lanes) {
          part += static_cast<int>(amount(shapes[slice], static_cast<SliceKind>(shapes[slice].kind)));
        }
        return part;
      });
      one_lane([&] { add_to(totals, which, sum); });
    };
    add(slots, [](SliceShape shape, SliceKind /*kind*/) { return shape.width; });
    add(plain_slots, [](SliceShape shape, SliceKind /*kind*/) { return shape.longest_row; });
    add(words, [](SliceShape shape, SliceKind kind) { return words_of(kind, shape.width); });
    add(indexed_slices, [](SliceShape /*shape*/, SliceKind kind) { return kind != SliceKind::diagonals; });
    add(short_entries, [](SliceShape shape, SliceKind /*kind*/) { return shape.entries; });
    add(diagonal_entries,
        [](SliceShape shape, SliceKind kind) { return kind == SliceKind::diagonals ? shape.entries : 0; });
    add(scattered_entries,
        [](SliceShape shape, SliceKind kind) { return kind == SliceKind::columns32 ? shape.entries : 0; });
  });
}

Array<RowChunk> chunks_of(Device& device, CsrView csr) {
  return cut_long_rows(device, csr, RowChunk::span, [=] LACUNA_HD(Index row) { return is_long(csr, row); });
}

Slicing build_slicing(Device& device, const CsrView& csr) {
  const Index slices = ceil_div(csr.rows, warp_lanes);
  Slicing slicing{{}, device.array<SliceShape>(slices), device.array<Lane>(slices * warp_lanes), {}};
  const Array<Index> running = filled_with_bytes<Index>(device, total_count, 0);
  Index totals[total_count];

  measure_unsorted(device, csr, slicing.lanes.data(), slicing.shapes.data(), slices, running.data());
  const Array<std::uint8_t> sorts =
      choose_sorted_windows(device, slicing.shapes.data(), slices, running.data());
  device.transfer(totals, running.data(), sizeof(totals));
  if (totals[sorted_windows] > 0) slicing.lanes = sort_lanes(device, slicing.lanes, sorts.data());
  if (totals[long_rows] > 0) slicing.chunks = chunks_of(device, csr);
  choose_index_widths(device, csr, slicing.lanes.data(), sorts.data(), slicing.shapes.data(), slices);
  add_up_shapes(device, slicing.shapes.data(), slices, running.data());
  const int block_size = detect_block_size(device, csr);
  device.transfer(totals, running.data(), sizeof(totals));

  const Index long_entries = csr.nnz - totals[short_entries];
  if (block_size == 1 && 2 * (long_entries + totals[scattered_entries]) > csr.nnz)
    slicing.hot = find_hot_columns(device, csr);

  const Index lane_bytes = warp_lanes * Index{sizeof(Lane)};
  const Index common_bytes =
      slices * Index{sizeof(Slice)} + slicing.chunks.size * Index{sizeof(RowChunk)} + 4 * long_entries;
  const Index block_bytes = 4 * (csr.nnz / (Index{block_size} * block_size) + csr.rows) + slices * lane_bytes;
  slicing.analysis = {block_size,
                      long_entries,
                      totals[diagonal_entries],
                      totals[scattered_entries],
                      slicing.hot.entries,
                      {totals[slots] * warp_lanes + long_entries,
                       common_bytes + 4 * totals[words] + totals[indexed_slices] * lane_bytes},
                      {totals[plain_slots] * warp_lanes + long_entries, common_bytes + block_bytes}};
  return slicing;
}

}  // namespace

std::shared_ptr<const Slicing> slicing_of(const PatternPtr& pattern) {
  return cached<Slicing>(pattern, [&] { return build_slicing(pattern->device(), pattern->csr); });
}

}  // namespace lacuna::detail
