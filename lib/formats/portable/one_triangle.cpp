// Slices that leave out the diagonals below the main one, and read their mirror images in earlier slices.
// Those are still in the second-level cache, and each row is summed as in CSR, with no atomics.
#include "formats/compact_format.hpp"
#include "formats/repeats.hpp"
#include "formats/slicing.hpp"

namespace lacuna::detail {
namespace {

LACUNA_INLINE const Diagonal* diagonals_of(const SlicedView& layout, const Slice& slice) {
  return reinterpret_cast<const Diagonal*>(layout.words + slice.first_word);
}

/// The images of a diagonal's entries in one slice. They are in its `from_end`-th slot from the end, since a
/// slice keeps all slots from the main diagonal on. That is 0 if there are none, and -1 if some are missing.
struct Images {
  Index slice;
  int from_end;
};

/// `part` is 0 for the slice where the mirror image begins, and 1 for the next.
LACUNA_INLINE Images find_images(const SlicedView& layout, Index number, Diagonal diagonal, int part) {
  const Index other = number + (diagonal.offset >> 5) + part;
  const auto needed = static_cast<std::uint32_t>(
      std::uint64_t{diagonal.lanes} << (diagonal.offset & (warp_lanes - 1)) >> (part * warp_lanes));
  if (needed == 0) return {number, 0};
  const Slice slice = layout.slices[other];
  if (slice.kind != SliceKind::diagonals) return {other, -1};
  const Diagonal* theirs = diagonals_of(layout, slice);
  const Index slot =
      partition_point(0, slice.width, [&](Index k) { return theirs[k].offset < -diagonal.offset; });
  const bool has_all =
      slot < slice.width && theirs[slot].offset == -diagonal.offset && (needed & ~theirs[slot].lanes) == 0;
  return {other, has_all ? slice.width - static_cast<int>(slot) : -1};
}

LACUNA_INLINE bool can_borrow(const SlicedView& layout, Index number, Diagonal diagonal) {
  return diagonal.offset < 0 && find_images(layout, number, diagonal, 0).from_end >= 0 &&
         find_images(layout, number, diagonal, 1).from_end >= 0;
}

Array<Index> count_kept_slots(Device& device, SlicedView layout) {
  return prefix_sums(device, layout.slice_count, [=] LACUNA_HD(Index number) {
    const Slice slice = layout.slices[number];
    int kept = slice.width;
    for (int k = 0; k < slice.width && slice.kind == SliceKind::diagonals; ++k)
      kept -= can_borrow(layout, number, diagonals_of(layout, slice)[k]) ? 1 : 0;
    return kept;
  });
}

/// A slice's mirrors start where its slots do in the sliced format.
Array<Slice> write_mirrors(Device& device, SlicedView layout, const Index* first_kept,
                           MirroredSlot* mirrors) {
  return tabulate<Slice>(device, layout.slice_count, [=] LACUNA_HD(Index number) {
    const Slice slice = layout.slices[number];
    const Index first = first_kept[number];
    const bool has_mirrors = slice.kind == SliceKind::diagonals;
    for (int k = 0, kept = 0; k < slice.width && has_mirrors; ++k) {
      const Diagonal diagonal = diagonals_of(layout, slice)[k];
      const auto slot_of = [&](int part) {
        const Images images = find_images(layout, number, diagonal, part);
        return images.from_end == 0
                   ? 0
                   : static_cast<std::int32_t>(first_kept[images.slice + 1] - images.from_end - first);
      };
      mirrors[slice.first_slot + k] = can_borrow(layout, number, diagonal)
                                          ? MirroredSlot{diagonal, slot_of(0), slot_of(1)}
                                          : MirroredSlot{diagonal, kept++, MirroredSlot::none};
    }
    return Slice{static_cast<std::uint32_t>(first), has_mirrors ? slice.first_slot : slice.first_word,
                 slice.width, slice.kind};
  });
}

/// Stores the values of `diagonals` slices that are kept, or compares those that aren't with their images.
template <bool Checks, class V>
void visit_diagonals(Device& device, MirroredMatrix matrix, Misfit misfit) {
  for_each(device, matrix.sliced.slice_count * warp_lanes, [=] LACUNA_HD(Index row) {
    const Slice slice = matrix.sliced.slices[row / warp_lanes];
    if (slice.kind != SliceKind::diagonals) return;
    const int lane = static_cast<int>(row % warp_lanes);
    V* kept = static_cast<V*>(const_cast<void*>(matrix.sliced.values)) + Index{slice.first_slot} * warp_lanes;
    Index entry = matrix.csr.offsets[row];
    bool fits = true;
    for (int k = 0; k < slice.width; ++k) {
      const MirroredSlot slot = matrix.mirrors[slice.first_word + k];
      if (slot.has(lane) && slot.is_borrowed() == Checks) {
        const V value = matrix.values.load<V>(entry);
        if (Checks) fits &= same_value(value, conjugate(kept[slot.position(lane)], matrix.is_hermitian));
        if (!Checks) kept[slot.position(lane)] = value;
      }
      entry += slot.has(lane) ? 1 : 0;
    }
    if (!fits) misfit.report();
  });
}

struct TriangleLayout final : CompactLayout {
  CompactFacts facts() const override { return {Format::one_triangle, bytes, 0}; }
  Index value_count() const override { return layout.value_count; }

  void refresh(Device& device, const MatrixValues& matrix, void* kept, Misfit misfit) const override {
    const auto mirrored = std::get<MirroredMatrix>(view(matrix, kept, misfit.flag));
    if (has_other_slices)
      pack_values(device, mirrored.sliced, mirrored.csr, matrix.dtype, matrix.values, true);
    dispatch(matrix.dtype, [&]<class V>(V) {
      visit_diagonals<false, V>(device, mirrored, misfit);
      visit_diagonals<true, V>(device, mirrored, misfit);
    });
  }

  FormatView view(const MatrixValues& matrix, const void* kept, const int* misfit) const override {
    return MirroredMatrix{
        {matrix.pattern->csr, matrix.values, layout.view(kept)}, mirrors.data(), is_hermitian, misfit};
  }

  SlicedLayout layout;
  Array<MirroredSlot> mirrors;
  bool is_hermitian = false;
  bool has_other_slices = true;
  Index bytes = 0;
};

}  // namespace

CompactLayoutPtr triangle_layout(Device& device, const MatrixValues& matrix, bool is_hermitian,
                                 bool is_pinned) {
  const CsrView csr = matrix.pattern->csr;
  const Analysis analysis = slicing_of(matrix.pattern)->analysis;
  const Index all_slots = (analysis.sliced.values - analysis.long_entries) / warp_lanes;
  if (csr.rows != csr.cols || analysis.hot_entries > 0 || all_slots >= MirroredSlot::none ||
      (!is_pinned && 2 * analysis.diagonal_entries < csr.nnz))
    return nullptr;
  auto made = std::make_shared<TriangleLayout>();
  const std::shared_ptr<const SlicedLayout> whole = layout_of(matrix.pattern, Format::sliced);
  const Array<Index> first_kept = count_kept_slots(device, whole->view(nullptr));
  const Index kept_slots = total_of(first_kept);
  if (!is_pinned && 4 * kept_slots > 3 * all_slots) return nullptr;
  made->layout = *whole;
  made->layout.value_count = kept_slots * warp_lanes + analysis.long_entries;
  made->mirrors = device.array<MirroredSlot>(all_slots);
  made->layout.slices = write_mirrors(device, whole->view(nullptr), first_kept.data(), made->mirrors.data());
  constexpr int words = sizeof(MirroredSlot) / 4;
  share_diagonals(device, made->layout.slices, made->mirrors.data(), words, words);
  made->is_hermitian = is_hermitian;
  made->has_other_slices = analysis.diagonal_entries < csr.nnz;
  made->bytes = made->layout.value_count * size_of(matrix.dtype) + analysis.sliced.index_bytes;
  return made;
}

}  // namespace lacuna::detail
