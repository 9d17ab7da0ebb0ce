#pragma once

#include "formats/analysis.hpp"
#include "lacuna/kernels/sliced_views.hpp"
#include "lacuna/storage/sparse_state.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail {

struct SliceShape {
  std::uint8_t longest_row;
  std::uint8_t width;  // More than longest_row if the slice has diagonals that some rows lack.
  std::uint8_t kind;
  std::uint8_t unused;
  std::int32_t entries;
};

struct HotColumns {
  Array<std::uint32_t> columns;  // Ascending; empty if none would pay.
  Index entries = 0;
};

/// How a pattern's rows are dealt to slices. The sliced and block formats share it.
struct Slicing {
  Analysis analysis;
  Array<SliceShape> shapes;
  Array<Lane> lanes;
  Array<RowChunk> chunks;
  HotColumns hot;
};

/// The index arrays of the sliced or the block format.
struct SlicedLayout {
  Index value_count = 0;
  int block_size = 1;
  Array<Slice> slices;
  Array<std::uint32_t> words;
  Array<Lane> lanes;
  Array<RowChunk> chunks;

  Array<std::uint32_t> long_columns;
  Array<std::uint32_t> hot_columns;

  SlicedView view(const void* values) const {
    return {slices.data(),
            lanes.data(),
            words.data(),
            chunks.data(),
            values,
            slices.size,
            chunks.size,
            block_size,
            long_columns.data(),
            value_count - long_columns.size,
            hot_columns.data(),
            static_cast<int>(hot_columns.size)};
  }
};

/// Cached with the pattern.
std::shared_ptr<const Slicing> slicing_of(const PatternPtr& pattern);

SlicedLayout build_layout(Device& device, const CsrView& csr, const Slicing& slicing, Format format);

/// Fills the layout's values, whose address is in `layout`, from values in CSR order.
void pack_values(Device& device, const SlicedView& layout, const CsrView& csr, DType dtype,
                 const CsrValues& values, bool skips_diagonals = false);
void pack_codes(Device& device, const SlicedView& layout, const CsrView& csr, const std::uint8_t* codes);

/// Points slices with equal diagonals at one list, which then stays in the first-level cache. A list starts
/// at first_word * words_per_step.
void share_diagonals(Device& device, const Array<Slice>& slices, const void* words, int words_per_slot,
                     int words_per_step);

/// Of the sliced or the block format. Cached with the pattern.
std::shared_ptr<const SlicedLayout> layout_of(const PatternPtr& pattern, Format format);

HotColumns find_hot_columns(Device& device, const CsrView& csr);

/// The largest size up to 32 for which the pattern is made of full, aligned blocks.
int detect_block_size(Device& device, const CsrView& csr);

/// BSR's column indices, times the block size, which divides the pattern's own.
Array<std::uint32_t> block_columns(Device& device, CsrView csr, int size);

}  // namespace lacuna::detail
