#pragma once

#include "lacuna/kernels/sparse_views.hpp"

namespace lacuna::detail {

/// A matrix in CSR order.
struct CsrMatrix {
  CsrView csr;
  CsrValues values;
  CsrTiling tiling;

  /// How many units of work may hold part of a row.
  Index pieces() const { return tiling.count; }
};
using CsrSpmv = SpmvOf<CsrMatrix>;

/// A small matrix in CSR order, whose rows are so short that a few lanes load each in one or two batches.
struct ShortRows {
  static constexpr int batch = 8;

  CsrView csr;
  CsrValues values;
  int lanes = 1;  // To a row; a power of two.

  static Index pieces() { return 0; }
};
using ShortRowSpmv = SpmvOf<ShortRows>;

/// The products of every `step`-th entry of [first, end), in order.
template <class V, class X, class View>
LACUNA_INLINE X sum_entries(const SpmvOf<View>& product, Index first, Index end, int step = 1) {
  const X* x = static_cast<const X*>(product.x);
  X sum{};
#ifdef __CUDA_ARCH__
#pragma unroll 1
#endif
  for (Index entry = first; entry < end; entry += step)
    sum = multiply_add(product.values.template load<V>(entry), x[product.csr.columns[entry]], sum);
  return sum;
}

/// The products of the rows [begin, end), on the CPU.
template <class V, class View, class X>
requires std::same_as<View, CsrMatrix> || std::same_as<View, ShortRows>
void multiply_rows(const SpmvOf<View>& product, Index begin, Index end, X* products) {
  for (Index row = begin; row < end; ++row)
    products[row - begin] =
        sum_entries<V, X>(product, product.csr.offsets[row], product.csr.offsets[row + 1]);
}

}  // namespace lacuna::detail
