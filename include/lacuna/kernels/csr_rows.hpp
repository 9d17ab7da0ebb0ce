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

/// The products of the rows [begin, end), on the CPU.
template <class V, class X>
void multiply_rows(const CsrSpmv& product, Index begin, Index end, X* products) {
  const X* x = static_cast<const X*>(product.x);
  for (Index row = begin; row < end; ++row) {
    X sum{};
    const Index stop = product.csr.offsets[row + 1];
    for (Index entry = product.csr.offsets[row]; entry < stop; ++entry)
      sum = multiply_add(product.values.load<V>(entry), x[product.csr.columns[entry]], sum);
    products[row - begin] = sum;
  }
}

}  // namespace lacuna::detail
