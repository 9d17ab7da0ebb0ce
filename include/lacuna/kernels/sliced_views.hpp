#pragma once

#include "lacuna/kernels/sparse_views.hpp"

// The index arrays of the sliced and block formats, as kernels see them.
namespace lacuna::detail {

enum class SliceKind : std::uint32_t { diagonals, offsets16, columns32, blocks, pages16 };

/// 32 rows whose values are interleaved: slot k holds one value for each.
struct alignas(16) Slice {
  std::uint32_t first_slot;
  std::uint32_t first_word;
  std::int32_t width;
  SliceKind kind;
};

/// One slot of a `diagonals` slice: column minus row, and the lanes that have that entry.
struct alignas(8) Diagonal {
  std::int32_t offset;
  std::uint32_t lanes;
};

/// The columns of a `pages16` slice lie in a few runs, or pages. An index has the page's number in its high
/// bits, and the position within the page in its low bits.
struct Pages {
  static constexpr int count = 16;
  static constexpr int bits = 12;
  static constexpr int span = 1 << bits;
};

/// Which row of its window a lane has, and that row's length.
struct alignas(2) Lane {
  static constexpr int no_row = 255;  // A long row, or one past the matrix's end.

  std::uint8_t row;
  std::uint8_t length;
};

struct SlicedView {
  static constexpr int window = 256;  // Rows are sorted by length within this many.

  const Slice* slices = nullptr;
  const Lane* lanes = nullptr;
  const std::uint32_t* words = nullptr;
  const RowChunk* chunks = nullptr;
  const void* values = nullptr;
  Index slice_count = 0;
  Index chunk_count = 0;
  int block_size = 1;

  // The long rows' entries, in CSR order. Their values follow the slices'.
  const std::uint32_t* long_columns = nullptr;
  Index first_long_value = 0;

  // Ascending. Where columns take 32 bits, the i-th of these is written as ~(i + 1).
  const std::uint32_t* hot_columns = nullptr;
  int hot_count = 0;
};

}  // namespace lacuna::detail
