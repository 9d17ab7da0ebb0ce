#pragma once

#include "backend/cpu/simd/kernels.hpp"

namespace lacuna::detail {

/// A row of any length. Its chunks are added in double precision, since in single precision one
/// running sum of 2 million equal terms is 1.5% off.
template <class X, class Column, class ValueOf>
X sum_in_chunks(ValueOf value_of, const Column* columns, Index length, const X* x) {
  using Wide = NativeFor<widened(dtype_of<X>)>;
  Wide total{};
  for (Index first = 0; first < length; first += RowChunk::span) {
    X sum{};
    for (Index k = first, end = lesser<Index>(first + RowChunk::span, length); k < end; ++k)
      sum = multiply_add(value_of(k), x[columns[k]], sum);
    total = total + convert<Wide>(sum);
  }
  return convert<X>(total);
}

/// Returns false unless the matrix is in CSR order.
bool csr_product(const Spmv& product, const RowRun& rows);

}  // namespace lacuna::detail
