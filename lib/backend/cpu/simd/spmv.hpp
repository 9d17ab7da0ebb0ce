// A matrix in a packed format times a vector. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

/// Neighbouring rows of one kind read neighbouring elements of x.
template <class V, class X>
HWY_FLATTEN void multiply_table(const RowTable& given, const X* x, Index begin, Index end,
                                X* __restrict out) {
  const RowTable matrix = given;
  for (Index first = begin, last = begin; first < end; first = last) {
    const unsigned kind = matrix.kind_of(first);
    while (++last < end && matrix.kind_of(last) == kind) continue;
    const V* values = static_cast<const V*>(matrix.table) + kind;
    const std::int32_t* offsets = matrix.offsets + kind;
    const Index step = matrix.kind_count;
    const Index length = matrix.lengths[kind] * step;
    cover_with_strips<X, true>(first, last, [&](auto sums, Index row) {
      for (Index k = 0; k < length; k += step)
        sums.add_times(conjugate(values[k], matrix.values.conjugated), x + row + offsets[k]);
      sums.store(out + row - begin);
    });
  }
}

/// The sums of one slice's rows, slot after slot.
template <class V, class X>
class SliceSums {
 public:
  SliceSums(const SlicedMatrix& matrix, Index number)
      : slice_(matrix.sliced.slices[number]),
        words_(matrix.sliced.words + slice_.first_word),
        values_(static_cast<const V*>(matrix.sliced.values) + Index{slice_.first_slot} * warp_lanes),
        conjugated_(matrix.values.conjugated) {}

  bool has_diagonals() const { return slice_.kind == SliceKind::diagonals; }

  void add_diagonals(const X* x, Index cols, Index first_row, X* __restrict out) {
    const auto* diagonals = reinterpret_cast<const Diagonal*>(words_);
    for (Index slot = 0; slot < slice_.width; ++slot) {
      const Index first = first_row + diagonals[slot].offset;
      const std::uint32_t present = diagonals[slot].lanes;
      if (present == ~0U) {
        add(slot, [&](int lane) { return Part::load(x + first + lane); });
      } else if (first >= 0 && first + warp_lanes <= cols) {
        add(slot, [&](int lane) { return Part::load(x + first + lane).only(present >> lane); });
      } else {
        add_gathered(slot, [&](int lane) { return (present >> lane & 1U) != 0 ? x + first + lane : &zero; });
      }
    }
    store(out);
  }

  /// `out` starts at the slice's window.
  void add_indexed(const X* x, const Lane* lanes, X* __restrict out) {
    if (slice_.kind == SliceKind::offsets16) {
      const auto* offsets = reinterpret_cast<const std::uint16_t*>(words_);
      const std::uint32_t* bases = words_ + Index{slice_.width} * (warp_lanes / 2);
      add_slots(lanes, offsets,
                [&](Index slot, Index offset) { return x + static_cast<int>(bases[slot]) + offset; });
    } else if (slice_.kind == SliceKind::pages16) {
      add_slots(lanes, reinterpret_cast<const std::uint16_t*>(words_ + Pages::count),
                [&](Index /*slot*/, unsigned index) {
                  return x + words_[index >> Pages::bits] + index % Pages::span;
                });
    } else {
      add_slots(lanes, words_, [&](Index /*slot*/, Index column) { return x + column; });
    }
    X sums[warp_lanes];
    store(sums);
    for (int lane = 0; lane < warp_lanes; ++lane) {
      if (lanes[lane].length != Lane::no_row) out[lanes[lane].row] = sums[lane];
    }
  }

 private:
  static constexpr int width = ComplexLike<X> ? 1 : widest<X>;
  static constexpr X zero{};
  using Part = Packet<X, width>;

  /// factors_from(lane) gives the elements of x for a packet of lanes.
  template <class FactorsFrom>
  void add(Index slot, FactorsFrom factors_from) {
    const V* values = values_ + slot * warp_lanes;
    prefetch_after(values, warp_lanes);
    if constexpr (width == 1) {
      for (int lane = 0; lane < warp_lanes; ++lane)
        sums_[lane] = sums_[lane].plus_times(conjugate(values[lane], conjugated_), factors_from(lane));
    } else {
#pragma GCC unroll 16
      for (int lane = 0; lane < warp_lanes; lane += width)
        sums_[lane / width] =
            sums_[lane / width].plus(factors_from(lane).scaled_by(Part::load(values + lane)));
    }
  }

  template <class AddressOf>
  void add_gathered(Index slot, AddressOf address_of) {
    add(slot, [&](int first) { return Part::gather([&](int lane) { return address_of(first + lane); }); });
  }

  /// Padding has the value 0, but no column.
  template <class Word, class AddressOf>
  void add_slots(const Lane* lanes, const Word* indices, AddressOf address_of) {
    std::uint8_t lengths[warp_lanes];
    std::uint8_t shortest = Lane::no_row;
    for (int lane = 0; lane < warp_lanes; ++lane) {
      lengths[lane] = lanes[lane].length == Lane::no_row ? 0 : lanes[lane].length;
      shortest = lesser(shortest, lengths[lane]);
    }
    Index slot = 0;
    for (; slot < shortest; ++slot, indices += warp_lanes) {
      prefetch_after(indices, warp_lanes);
      add_gathered(slot, [&](int lane) { return address_of(slot, indices[lane]); });
    }
    for (; slot < slice_.width; ++slot, indices += warp_lanes) {
      X factors[warp_lanes];
      for (int lane = 0; lane < warp_lanes; ++lane)
        factors[lane] = *(slot < lengths[lane] ? address_of(slot, indices[lane]) : &zero);
      add(slot, [&](int lane) { return Part::load(factors + lane); });
    }
  }

  void store(X* out) const {
#pragma GCC unroll 16
    for (int lane = 0; lane < warp_lanes; lane += width) sums_[lane / width].store(out + lane);
  }

  Slice slice_;
  const std::uint32_t* words_;
  const V* values_;
  bool conjugated_;
  Part sums_[warp_lanes / width] = {};
};

template <class V, class X>
HWY_FLATTEN void multiply_slices(const SlicedMatrix& matrix, const X* x, Index begin, Index end,
                                 X* __restrict out) {
  for (Index row = begin; row < end; row += warp_lanes) {
    SliceSums<V, X> sums(matrix, row / warp_lanes);
    if (sums.has_diagonals()) {
      sums.add_diagonals(x, matrix.csr.cols, row, out + row - begin);
    } else {
      sums.add_indexed(x, matrix.sliced.lanes + row, out + row - row % SlicedView::window - begin);
    }
  }
  const SlicedView& sliced = matrix.sliced;
  Index piece = partition_point(0, sliced.chunk_count, [&](Index i) { return sliced.chunks[i].row < begin; });
  for (; piece < sliced.chunk_count && sliced.chunks[piece].row < end; ++piece) {
    const RowChunk part = sliced.chunks[piece];
    if (part.number != 0) continue;
    const V* values = static_cast<const V*>(sliced.values) + sliced.first_long_value + part.first;
    out[part.row - begin] =
        sum_in_chunks([&](Index k) { return conjugate(values[k], matrix.values.conjugated); },
                      sliced.long_columns + part.first, matrix.csr.length(part.row), x);
  }
}

bool spmv(const Spmv& product, const RowRun& rows) {
  return dispatch_product(product.matrix_type, rows.dtype, [&]<class V, class X>(V, X) {
    const auto* x = static_cast<const X*>(product.x);
    auto* out = static_cast<X*>(rows.out);
    if (const auto* table = std::get_if<RowTable>(&product.matrix); table && *table->misfit == 0) {
      multiply_table<V>(*table, x, rows.begin, rows.end, out);
    } else if (const auto* slices = std::get_if<SlicedMatrix>(&product.matrix);
               slices && slices->sliced.hot_count == 0 &&
               slices->sliced.slices[rows.begin / warp_lanes].kind != SliceKind::blocks) {
      multiply_slices<V>(*slices, x, rows.begin, rows.end, out);
    } else {
      return false;
    }
    return true;
  });
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
