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

/// The products of the rows [begin, end), on the CPU.
template <class V, class View, class X>
requires std::same_as<View, CsrMatrix> || std::same_as<View, ShortRows>
void multiply_rows(const SpmvOf<View>& product, Index begin, Index end, X* products) {
  const X* x = static_cast<const X*>(product.x);
  for (Index row = begin; row < end; ++row) {
    X sum{};
    const Index stop = product.csr.offsets[row + 1];
    for (Index entry = product.csr.offsets[row]; entry < stop; ++entry)
      sum = multiply_add(product.values.template load<V>(entry), x[product.csr.columns[entry]], sum);
    products[row - begin] = sum;
  }
}

}  // namespace lacuna::detail
