// A sparse matrix times a dense one, and sampled entries of a dense product. A part of targets.cpp.
namespace lacuna::detail::HWY_NAMESPACE {
namespace {

// On two Zen 5 cores, looking so far ahead takes a mesh without order, times 32 columns, from 40 ms to 26.
inline constexpr Index entries_ahead = 16;

template <class V, class X>
HWY_FLATTEN void multiply_by_rows(const Spmm& product, const RowRun& rows, Index first_col, Index cols) {
  const CsrView csr = product.csr;
  const CsrValues values = product.values;
  const X* right = static_cast<const X*>(product.right.data) + first_col;
  const Index pitch = product.right.row_stride;
  X* out = static_cast<X*>(rows.out);
  const auto add_up = [&](Index first, Index last, X* to) {
    cover_with_strips<X, true>(0, cols, [&](auto sums, Index col) {
      for (Index entry = first; entry < last; ++entry) {
        prefetch_row(right + csr.columns[lesser(entry + entries_ahead, csr.nnz - 1)] * pitch + col,
                     sums.size);
        sums.add_times(values.load<V>(entry), right + csr.columns[entry] * pitch + col);
      }
      sums.store(to + col);
    });
  };
  std::vector<X> chunk;  // One running sum along a long row would lose digits.
  for (Index row = rows.begin; row < rows.end; ++row, out += cols) {
    Index first = csr.offsets[row];
    const Index last = csr.offsets[row + 1];
    for (X* to = out;; to = chunk.data()) {
      add_up(first, lesser(first + RowChunk::span, last), to);
      for (Index col = 0; to != out && col < cols; ++col) out[col] = out[col] + to[col];
      first += RowChunk::span;
      if (first >= last) break;
      chunk.resize(cols);
    }
  }
}

/// `Width` columns share each load of an entry.
template <class V, class X, int Width>
HWY_FLATTEN void multiply_by_columns(const Spmm& product, const RowRun& rows, Index first_col, Index cols,
                                     Index col = 0) {
  const CsrView csr = product.csr;
  const CsrValues values = product.values;
  const Strided right = product.right;
  for (; col + Width <= cols; col += Width) {
    for (Index row = rows.begin; row < rows.end; ++row) {
      X* out = static_cast<X*>(rows.out) + (row - rows.begin) * cols + col;
      const Index start = csr.offsets[row];
      const Index last = csr.offsets[row + 1];
      for (Index first = start; first == start || first < last; first += RowChunk::span) {
        X sums[Width] = {};
        for (Index entry = first, end = lesser(first + RowChunk::span, last); entry < end; ++entry) {
          const V value = values.load<V>(entry);
#pragma GCC unroll 4
          for (int n = 0; n < Width; ++n)
            sums[n] = multiply_add(value, right.load<X>({csr.columns[entry], first_col + col + n}), sums[n]);
        }
#pragma GCC unroll 4
        for (int n = 0; n < Width; ++n) out[n] = first == start ? sums[n] : out[n] + sums[n];
      }
    }
  }
  if constexpr (Width > 1) multiply_by_columns<V, X, Width / 2>(product, rows, first_col, cols, col);
}

void spmm(const Spmm& product, const RowRun& rows, Index first_col, Index cols) {
  dispatch_product(product.matrix_type, rows.dtype, [&]<class V, class X>(V, X) {
    product.right.col_stride == 1 && !(ComplexLike<X> && product.right.conjugated)
        ? multiply_by_rows<V, X>(product, rows, first_col, cols)
        : multiply_by_columns<V, X, 4>(product, rows, first_col, cols);
  });
}

/// Sums term(k) in a fixed number of lanes, so that neither the layout nor the processor changes the bits.
template <class T, class Add>
T sum_in_lanes(Index count, Add add) {
  constexpr int width = 64 / sizeof(T);
  T total{};
  Index first = 0;
  if (count >= width) {
    T lanes[width] = {};
    for (; first + width <= count; first += width) {
      for (int lane = 0; lane < width; ++lane) lanes[lane] = add(first + lane, lanes[lane]);
    }
#pragma GCC unroll 4
    for (int half = width / 2; half >= 1; half /= 2) {
      for (int lane = 0; lane < half; ++lane) lanes[lane] = lanes[lane] + lanes[lane + half];
    }
    total = lanes[0];
  }
  for (; first < count; ++first) total = add(first, total);
  return total;
}

template <class T, bool IsContiguous>
HWY_FLATTEN void sample_rows(const SampledProduct& given, Index begin, Index end) {
  SampledProduct product = given;
  if constexpr (IsContiguous) product.left.col_stride = product.right.col_stride = 1;
  const CsrView& csr = product.csr;
  for (Index row = begin; row < end; ++row) {
    for (Index entry = csr.offsets[row], last = csr.offsets[row + 1]; entry < last; ++entry) {
      if constexpr (IsContiguous)
        prefetch_row(&product.right.element<T>({csr.columns[lesser(entry + entries_ahead, csr.nnz - 1)], 0}),
                     product.depth);
      const Index col = csr.columns[entry];
      T total{};
      for (Index first = 0; first < product.depth; first += SampledProduct::depth_span) {
        total = total + sum_in_lanes<T>(lesser<Index>(product.depth - first, SampledProduct::depth_span),
                                        [&](Index k, T sum) {
                                          return multiply_add(product.left.load<T>({row, first + k}),
                                                              product.right.load<T>({col, first + k}), sum);
                                        });
      }
      product.finish(entry, total);
    }
  }
}

void sampled(const SampledProduct& product, Index begin, Index end) {
  dispatch(product.dtype, [&]<class T>(T) {
    product.left.col_stride == 1 && product.right.col_stride == 1 && product.depth > 0
        ? sample_rows<T, true>(product, begin, end)
        : sample_rows<T, false>(product, begin, end);
  });
}

}  // namespace
}  // namespace lacuna::detail::HWY_NAMESPACE
