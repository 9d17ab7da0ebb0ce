#include "backend/cpu/tiles.hpp"

#include <algorithm>
#include <cstring>

namespace lacuna::detail {
namespace {

// A task has at least this many elements, or entries of a product. On Zen 5, a sum of two vectors takes 6.9
// microseconds as one task of twice this size, and 5.1 as two.
constexpr Index tile_grain = 8192;

/// An array's part of a tile, as lines of elements.
struct Lines {
  Lines(const Strided& array, const Tile& tile)
      : first(tile.first.row * array.row_stride + tile.first.col * array.col_stride) {
    const Extent& extent = tile.extent;
    const bool by_columns = extent.cols == 1 || (extent.by_columns && extent.rows > 1);
    count = by_columns ? extent.cols : extent.rows;
    length = by_columns ? extent.rows : extent.cols;
    pitch = by_columns ? array.col_stride : array.row_stride;
    step = by_columns ? array.row_stride : array.col_stride;
  }

  bool is_in_order() const { return (step == 1 || length == 1) && (count == 1 || pitch == length); }

  /// Calls move(position in the array, position in the tile), in the order that suits the array.
  template <class Move>
  void each(Move move) const {
    if (count > 1 && std::abs(pitch) < std::abs(step)) {
      for (Index k = 0; k < length; ++k) {
        for (Index line = 0; line < count; ++line) move(first + line * pitch + k * step, line * length + k);
      }
      return;
    }
    for (Index line = 0; line < count; ++line) {
      for (Index k = 0; k < length; ++k) move(first + line * pitch + k * step, line * length + k);
    }
  }

  Index first, count, length, pitch, step;
};

}  // namespace

void* in_place(const Strided& array, DType dtype, const Tile& tile) {
  const Lines lines(array, tile);
  return array.data != nullptr && lines.is_in_order()
             ? static_cast<char*>(array.data) + lines.first * size_of(dtype)
             : nullptr;
}

TileValues read(const Strided& array, DType dtype, const Tile& tile, TileRoom& room) {
  const bool conjugates = array.conjugated && is_complex(dtype);
  if (!conjugates && array.row_stride == 0 && array.col_stride == 0) return {array.data, dtype, true};
  if (const void* there = in_place(array, dtype, tile); there != nullptr && !conjugates)
    return {there, dtype};
  const Lines lines(array, tile);
  if (!conjugates && lines.length >= 16 && (lines.step == 0 || lines.step == 1)) {
    const Index size = size_of(dtype);
    for (Index line = 0; line < lines.count; ++line) {
      const char* from = static_cast<const char*>(array.data) + (lines.first + line * lines.pitch) * size;
      char* to = room.bytes + line * lines.length * size;
      if (lines.step == 1) std::memcpy(to, from, lines.length * size);
      if (lines.step == 0) simd().fill(TileValues{from, dtype}.number(), lines.length, dtype, to);
    }
    return {&room, dtype};
  }
  dispatch<stored_types>(dtype, [&]<class T>(T) {
    const auto* from = static_cast<const T*>(array.data);
    auto* to = reinterpret_cast<T*>(&room);
    lines.each([=](Index there, Index here) { to[here] = conjugate(from[there], conjugates); });
  });
  return {&room, dtype};
}

const void* as_type(DType dtype, const TileValues& values, Index count, TileRoom& room) {
  if (values.is_uniform) {
    simd().fill(values.number(), count, dtype, &room);
  } else if (values.dtype != dtype) {
    simd().convert(values.dtype, values.data, count, dtype, &room);
  } else {
    return values.data;
  }
  return &room;
}

void write(const Strided& array, DType dtype, const Tile& tile, const void* values) {
  if (void* there = in_place(array, dtype, tile)) {
    if (there != values) std::memmove(there, values, tile.size() * size_of(dtype));
    return;
  }
  dispatch<stored_types>(dtype, [&]<class T>(T) {
    const auto* from = static_cast<const T*>(values);
    auto* to = static_cast<T*>(array.data);
    Lines(array, tile).each([=](Index there, Index here) { to[there] = from[here]; });
  });
}

Tiling::Tiling(const Extent& extent) : extent_(extent) {
  // With mixed layouts, a tile has whole lines of the cache in both directions.
  const bool by_columns = extent.by_columns || extent.cols == 1;
  const Index length = std::clamp<Index>(by_columns ? extent.rows : extent.cols, 1,
                                         extent.mixed_layouts ? 32 : Tile::capacity);
  const Index lines = Tile::capacity / length;
  tile_ = by_columns ? Extent{length, lines} : Extent{lines, length};
  grid_ = {ceil_div(extent.rows, tile_.rows), ceil_div(extent.cols, tile_.cols), by_columns};
  tasks_ = task_count(extent.size(), tile_grain);
}

Tiling::Tiling(const Extent& extent, Index tile_cols, const CsrView& matrix, Index granule)
    : extent_{extent.rows, extent.cols}, matrix_(&matrix), granule_(granule) {
  tile_.cols = std::clamp<Index>(extent.cols, 1, tile_cols);
  tile_.rows = Tile::capacity / tile_.cols;
  tasks_ =
      extent.size() == 0 ? 0 : task_count((matrix.nnz + matrix.rows) * ceil_div(extent.cols, 4), tile_grain);
}

Tiling Tiling::weighted(Index weight) const {
  Tiling heavier = *this;
  heavier.tasks_ = greater(tasks_, lesser(grid_.size(), task_count(extent_.size() * weight, tile_grain)));
  return heavier;
}

}  // namespace lacuna::detail
