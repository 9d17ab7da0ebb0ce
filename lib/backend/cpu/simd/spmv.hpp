// A sparse matrix times a vector. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

template <class V, class X>
HWY_FLATTEN void multiply_csr(const CsrView& given, const V* values, bool conjugated, const X* x, Index begin,
                              Index end, X* __restrict out) {
  const CsrView csr = given;
  const auto add = [&](Index entry, X sum) {
    return multiply_add(conjugate(values[entry], conjugated), x[csr.columns[entry]], sum);
  };
  const auto add_all = [&](Index entry, Index last, X sum) {
    for (; entry < last; ++entry) sum = add(entry, sum);
    return sum;
  };
  Index row = begin;
  Index first = csr.offsets[row];
  // The processor overlaps short rows by itself. In long ones, each addition would wait for the one before.
  constexpr Index long_row = 16;
  const bool takes_pairs = csr.offsets[end] - first > long_row * (end - begin);
  for (; takes_pairs && row + 2 <= end; row += 2) {
    const Index second = csr.offsets[row + 1];
    const Index last = csr.offsets[row + 2];
    const Index shared = lesser(second - first, last - second);
    X upper{};
    X lower{};
    for (Index k = 0; k < shared; ++k) {
      upper = add(first + k, upper);
      lower = add(second + k, lower);
    }
    out[row - begin] = add_all(first + shared, second, upper);
    out[row - begin + 1] = add_all(second + shared, last, lower);
    first = last;
  }
  for (; row < end; ++row) {
    const Index last = csr.offsets[row + 1];
    out[row - begin] = add_all(std::exchange(first, last), last, X{});
  }
}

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

/// The sums of one slice's rows.
template <class V, class X>
class SliceSums {
 public:
  SliceSums(const SlicedMatrix& matrix, const X* x) : matrix_(matrix), x_(x) {}

  /// `out` starts at the row `begin`.
  void multiply(Index number, Index begin, X* __restrict out) {
    const SlicedView& sliced = matrix_.sliced;
    const Slice slice = sliced.slices[number];
    const std::uint32_t* words = sliced.words + slice.first_word;
    const Index first_row = number * warp_lanes;
    values_ = static_cast<const V*>(sliced.values) + Index{slice.first_slot} * warp_lanes;
    if (slice.kind == SliceKind::diagonals)
      return add_diagonals(reinterpret_cast<const Diagonal*>(words), slice.width, first_row,
                           out + first_row - begin);
    lanes_ = sliced.lanes + first_row;
    const Index window = first_row - first_row % SlicedView::window;
    out += window - begin;
    if (slice.kind == SliceKind::offsets16) {
      const auto* offsets = reinterpret_cast<const std::uint16_t*>(words);
      const std::uint32_t* bases = words + Index{slice.width} * (warp_lanes / 2);
      add_slots(1, out, [&](Index k, int lane) {
        return x_ + static_cast<int>(bases[k]) + offsets[k * warp_lanes + lane];
      });
    } else if (slice.kind == SliceKind::pages16) {
      const auto* indices = reinterpret_cast<const std::uint16_t*>(words + Pages::count);
      add_slots(1, out, [&](Index k, int lane) {
        const unsigned index = indices[k * warp_lanes + lane];
        return x_ + words[index >> Pages::bits] + index % Pages::span;
      });
    } else if (slice.kind == SliceKind::columns32) {
      add_slots(1, out, [&](Index k, int lane) { return x_ + words[k * warp_lanes + lane]; });
    } else {
      const auto size = static_cast<std::uint32_t>(sliced.block_size);
      const std::uint32_t* blocks[warp_lanes];
      for (int lane = 0; lane < warp_lanes; ++lane) {
        const auto row =
            static_cast<std::uint32_t>(lanes_[lane].length == Lane::no_row ? 0 : window + lanes_[lane].row);
        blocks[lane] = sliced.words + matrix_.csr.offsets[row - row % size] / (Index{size} * size);
      }
      add_slots(sliced.block_size, out, [&](Index k, int lane) { return x_ + blocks[lane][k]; });
    }
  }

 private:
  X add(Index slot, int lane, X factor, X sum) const {
    return multiply_add(conjugate(values_[slot * warp_lanes + lane], matrix_.values.conjugated), factor, sum);
  }

  void add_diagonals(const Diagonal* diagonals, int width, Index first_row, X* __restrict out) const {
    X sums[warp_lanes] = {};
    for (int k = 0; k < width; ++k) {
      const Index first = first_row + diagonals[k].offset;
      const std::uint32_t present = diagonals[k].lanes;
      if (present == ~0U) {
        for (int lane = 0; lane < warp_lanes; ++lane) sums[lane] = add(k, lane, x_[first + lane], sums[lane]);
      } else if (first >= 0 && first + warp_lanes <= matrix_.csr.cols) {
        for (int lane = 0; lane < warp_lanes; ++lane) {
          const X factor = x_[first + lane];
          sums[lane] = add(k, lane, (present & bits[lane]) != 0 ? factor : X{}, sums[lane]);
        }
      } else {
        for (int lane = 0; lane < warp_lanes; ++lane) {
          if ((present & bits[lane]) != 0) sums[lane] = add(k, lane, x_[first + lane], sums[lane]);
        }
      }
    }
    std::copy_n(sums, warp_lanes, out);
  }

  /// factors_of(k, lane) finds the elements of x for the lane's k-th run of `run` slots. A group of lanes
  /// goes together as far as its shortest row, since padding has no columns.
  template <class FactorsOf>
  void add_slots(int run, X* __restrict out, FactorsOf factors_of) const {
    constexpr int group = ComplexLike<X> ? 4 : 8;
    for (int first = 0; first < warp_lanes; first += group) {
      int lengths[group];
      for (int n = 0; n < group; ++n)
        lengths[n] = lanes_[first + n].length == Lane::no_row ? 0 : lanes_[first + n].length;
      const int shared = *std::min_element(lengths, lengths + group);
      X sums[group] = {};
      Index k = 0;
      for (; k * run < shared; ++k) {
        const X* factors[group];
#pragma GCC unroll 8
        for (int n = 0; n < group; ++n) factors[n] = factors_of(k, first + n);
        for (int j = 0; j < run; ++j) {
#pragma GCC unroll 8
          for (int n = 0; n < group; ++n) sums[n] = add(k * run + j, first + n, factors[n][j], sums[n]);
        }
      }
#pragma GCC unroll 8
      for (int n = 0; n < group; ++n) {
        for (Index own = k; own * run < lengths[n]; ++own) {
          for (int j = 0; j < run; ++j)
            sums[n] = add(own * run + j, first + n, factors_of(own, first + n)[j], sums[n]);
        }
        if (lanes_[first + n].length != Lane::no_row) out[lanes_[first + n].row] = sums[n];
      }
    }
  }

  static constexpr auto bits = [] {
    std::array<std::conditional_t<sizeof(RealPart<X>) == 4, std::uint32_t, std::uint64_t>, warp_lanes> all{};
    for (int lane = 0; lane < warp_lanes; ++lane) all[lane] = 1U << lane;
    return all;
  }();

  const SlicedMatrix& matrix_;
  const X* x_;
  const V* values_ = nullptr;
  const Lane* lanes_ = nullptr;
};

template <class V, class X>
HWY_FLATTEN void multiply_slices(const SlicedMatrix& matrix, const X* x, Index begin, Index end,
                                 X* __restrict out) {
  SliceSums<V, X> sums(matrix, x);
  for (Index number = begin / warp_lanes; number * warp_lanes < end; ++number)
    sums.multiply(number, begin, out);
  const SlicedView& sliced = matrix.sliced;
  Index piece = partition_point(0, sliced.chunk_count, [&](Index i) { return sliced.chunks[i].row < begin; });
  for (; piece < sliced.chunk_count && sliced.chunks[piece].row < end; ++piece) {
    const RowChunk part = sliced.chunks[piece];
    if (part.number != 0) continue;
    const V* values = static_cast<const V*>(sliced.values) + sliced.first_long_value;
    X sum{};
    for (Index entry = part.first, last = entry + matrix.csr.length(part.row); entry < last; ++entry)
      sum = multiply_add(conjugate(values[entry], matrix.values.conjugated), x[sliced.long_columns[entry]],
                         sum);
    out[part.row - begin] = sum;
  }
}

bool spmv(const Spmv& product, const RowRun& rows) {
  return dispatch_product(product.matrix_type, rows.dtype, [&]<class V, class X>(V, X) {
    const auto* x = static_cast<const X*>(product.x);
    auto* out = static_cast<X*>(rows.out);
    if (const auto* plain = std::get_if<CsrMatrix>(&product.matrix);
        plain && plain->values.sources == nullptr) {
      multiply_csr(plain->csr, static_cast<const V*>(plain->values.data), plain->values.conjugated, x,
                   rows.begin, rows.end, out);
    } else if (const auto* table = std::get_if<RowTable>(&product.matrix); table && *table->misfit == 0) {
      multiply_table<V>(*table, x, rows.begin, rows.end, out);
    } else if (const auto* slices = std::get_if<SlicedMatrix>(&product.matrix);
               slices && slices->sliced.hot_count == 0) {
      multiply_slices<V>(*slices, x, rows.begin, rows.end, out);
    } else {
      return false;
    }
    return true;
  });
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
