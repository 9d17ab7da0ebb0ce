#pragma once

#include "device/warp.hpp"
#include "formats/slicing.hpp"

// Walks the rows of one slice, for analysis and for building.
namespace lacuna::detail {

inline constexpr int no_column = 0x7fffffff;

struct SliceRows {
  PerLane<const std::int32_t*> columns;
  PerLane<int> length;  // 0 for a lane without a row.

  LACUNA_INLINE SliceRows(const CsrView& csr, const Lane* lanes, Index slice) {
    each_lane([&](int lane) {
      const Index position = slice * warp_lanes + lane;
      const Lane mine = lanes[position];
      const bool present = mine.length != Lane::no_row;
      length[lane] = present ? mine.length : 0;
      columns[lane] =
          csr.columns + (present ? csr.offsets[position - position % SlicedView::window + mine.row] : 0);
    });
  }

  /// Calls visit(Diagonal) for each offset that any row has, in order, for rows in their natural order.
  /// Returns how many there are, or limit + 1 if there are more than `limit`.
  template <class Visit>
  LACUNA_INLINE int merge_diagonals(Index slice, int limit, Visit visit) {
    PerLane<int> taken;
    PerLane<int> next;
    const auto advance = [&](int lane, int count) {
      taken[lane] = count;
      next[lane] = count < length[lane] ? columns[lane][count] - static_cast<int>(slice * warp_lanes + lane)
                                        : no_column;
    };
    each_lane([&](int lane) { advance(lane, 0); });
    for (int width = 0; width <= limit; ++width) {
      const int offset = lanes_min([&](int lane) { return next[lane]; });
      if (offset == no_column) return width;
      visit(width, Diagonal{offset, lanes_where([&](int lane) { return next[lane] == offset; })});
      each_lane([&](int lane) {
        if (next[lane] == offset) advance(lane, taken[lane] + 1);
      });
    }
    return limit + 1;
  }

  /// Covers the columns with pages from the lowest up, and calls visit(page, its first column, lane, k) for
  /// each entry. False if they need too many.
  template <class Visit>
  LACUNA_INLINE bool cover_with_pages(Visit visit) {
    PerLane<int> taken;
    each_lane([&](int lane) { taken[lane] = 0; });
    for (int page = 0;; ++page) {
      const int base = lanes_min(
          [&](int lane) { return taken[lane] < length[lane] ? columns[lane][taken[lane]] : no_column; });
      if (base == no_column || page == Pages::count) return base == no_column;
      each_lane([&](int lane) {
        for (int& k = taken[lane]; k < length[lane] && columns[lane][k] - base < Pages::span; ++k)
          visit(page, base, lane, k);
      });
    }
  }
};

/// A slice's index words, an even number so that a Diagonal is aligned.
LACUNA_INLINE Index words_of(SliceKind kind, int width) {
  if (kind == SliceKind::diagonals) return Index{2} * width;
  if (kind == SliceKind::offsets16) return Index{width} * (warp_lanes / 2) + width + width % 2;
  if (kind == SliceKind::pages16) return Pages::count + Index{width} * (warp_lanes / 2);
  return Index{width} * warp_lanes;
}

}  // namespace lacuna::detail
