#pragma once

#include "lacuna/kernels/csr_rows.hpp"

namespace lacuna::detail {

/// A matrix with few distinct rows, called kinds, when columns are counted from the diagonal. If new values
/// don't fit the table, `misfit` is set on the device, and the kernel reads CSR instead.
struct RowTable {
  CsrView csr;
  CsrValues values;
  const void* kinds = nullptr;  // For each row, the number of its kind.
  int kind_bytes = 1;
  int kind_count = 0;
  const std::uint8_t* lengths = nullptr;
  // Entry k of a kind is at k * kind_count + kind, so that neighbouring kinds share a line of the cache.
  const std::int32_t* offsets = nullptr;  // Column minus row.
  const void* table = nullptr;
  const int* misfit = nullptr;
  int period = 1;  // Rows this far apart mostly have the same kind, as in a regular grid.

  static Index pieces() { return 0; }

  LACUNA_INLINE unsigned kind_of(Index row) const {
    if (kind_bytes == 1) return static_cast<const std::uint8_t*>(kinds)[row];
    if (kind_bytes == 2) return static_cast<const std::uint16_t*>(kinds)[row];
    return static_cast<const std::uint32_t*>(kinds)[row];
  }
};

template <int Batch, class V, class X>
LACUNA_INLINE X sum_table_row(const SpmvOf<RowTable>& product, int row, unsigned kind) {
  const X* x = static_cast<const X*>(product.x) + row;
  const int length = product.lengths[kind];
  const auto step = static_cast<unsigned>(product.kind_count);
  X sum{};
  for (int first = 0; first < length; first += Batch, kind += Batch * step) {
    X gathered[Batch];
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n)
      gathered[n] = first + n < length ? x[product.offsets[kind + n * step]] : X{};
    LACUNA_UNROLL
    for (int n = 0; n < Batch; ++n) {
      const V factor = first + n < length ? static_cast<const V*>(product.table)[kind + n * step] : V{};
      sum = multiply_add(conjugate(factor, product.values.conjugated), gathered[n], sum);
    }
  }
  return sum;
}

/// The products of the rows [begin, end), on the CPU.
template <class V, class X>
void multiply_rows(const SpmvOf<RowTable>& product, Index begin, Index end, X* products) {
  for (Index row = begin; row < end; ++row) {
    products[row - begin] =
        *product.misfit != 0
            ? sum_entries<V, X>(product, product.csr.offsets[row], product.csr.offsets[row + 1])
            : sum_table_row<1, V, X>(product, static_cast<int>(row), product.kind_of(row));
  }
}

}  // namespace lacuna::detail
