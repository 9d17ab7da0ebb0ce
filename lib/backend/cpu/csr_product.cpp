// A matrix in CSR order times a vector. Vector instructions would make short rows slower, and long ones
// already run at the memory's speed.
#include "backend/cpu/csr_product.hpp"

#include <bit>
#include <utility>

#include "backend/cpu/prefetch.hpp"

namespace lacuna::detail {
namespace {

/// Whether the processor would often mispredict where a row ends, by the first few.
bool has_uneven_rows(const CsrView& csr, Index begin, Index end) {
  constexpr Index sample = 32;
  if (end - begin <= sample) return false;
  Index changes = 0;
  for (Index row = begin; row < begin + sample; ++row)
    changes += Index{csr.length(row) != csr.length(row + 1)};
  return 4 * changes > sample;
}

/// Takes entries four at a time, and adds 0 for those past the row's end.
template <class T>
[[gnu::flatten]] void multiply_padded(const CsrView csr, const T* values, const T* x, Index begin, Index end,
                                      T* __restrict out) {
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  for (Index row = begin; row < end; ++row) {
    Index first = csr.offsets[row];
    const Index last = csr.offsets[row + 1];
    prefetch_after(values + first, 1);
    prefetch_after(csr.columns + first, 1);
    T sum{};
    for (; first < last; first += 4) {
#pragma GCC unroll 4
      for (Index entry = first; entry < first + 4; ++entry)
        sum += std::bit_cast<T>(std::bit_cast<Bits>(values[entry] * x[csr.columns[entry]]) &
                                -Bits{entry < last});
    }
    out[row - begin] = sum;
  }
}

template <class V, class X>
[[gnu::flatten]] void multiply_csr(const CsrView& given, const V* values, bool conjugated, const X* x,
                                   Index begin, Index end, X* __restrict out) {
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
  if constexpr (!ComplexLike<X>) {
    if (!takes_pairs && csr.offsets[end] + 3 <= csr.nnz && has_uneven_rows(csr, begin, end))
      return multiply_padded(csr, values, x, begin, end, out);
  }
  for (; takes_pairs && row + 2 <= end; row += 2) {
    const Index second = csr.offsets[row + 1];
    const Index last = csr.offsets[row + 2];
    const Index shared = lesser(second - first, last - second);
    prefetch_after(values + first, lesser<Index>(last - first, 512));
    prefetch_after(csr.columns + first, lesser<Index>(last - first, 512));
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
    prefetch_after(values + first, 1);
    prefetch_after(csr.columns + first, 1);
    out[row - begin] = add_all(std::exchange(first, last), last, X{});
  }
}

bool has_chunked_row(const CsrView csr, Index begin, Index end) {
  // Any long row lies in a stretch of rows with as many entries, and most stretches have fewer.
  if (csr.offsets[end] - csr.offsets[begin] <= RowChunk::span) return false;
  const Index middle = begin + (end - begin) / 2;
  return middle == begin || has_chunked_row(csr, begin, middle) || has_chunked_row(csr, middle, end);
}

/// It also reads a transpose's values through their map.
template <class V, class X>
void multiply_in_chunks(const CsrView csr, const CsrValues values, const X* x, Index begin, Index end,
                        X* __restrict out) {
  for (Index row = begin; row < end; ++row) {
    const Index first = csr.offsets[row];
    out[row - begin] = sum_in_chunks([&](Index k) { return values.load<V>(first + k); }, csr.columns + first,
                                     csr.length(row), x);
  }
}

}  // namespace

bool csr_product(const Spmv& product, const RowRun& rows) {
  const auto* matrix = std::get_if<CsrMatrix>(&product.matrix);
  if (matrix == nullptr) return false;
  const bool is_plain =
      matrix->values.sources == nullptr && !has_chunked_row(matrix->csr, rows.begin, rows.end);
  dispatch_product(product.matrix_type, rows.dtype, [&]<class V, class X>(V, X) {
    const auto* x = static_cast<const X*>(product.x);
    auto* out = static_cast<X*>(rows.out);
    is_plain ? multiply_csr(matrix->csr, static_cast<const V*>(matrix->values.data),
                            matrix->values.conjugated, x, rows.begin, rows.end, out)
             : multiply_in_chunks<V>(matrix->csr, matrix->values, x, rows.begin, rows.end, out);
  });
  return true;
}

}  // namespace lacuna::detail
