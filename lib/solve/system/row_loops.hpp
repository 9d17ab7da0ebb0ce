#pragma once

#include <bit>

#include "device/for_each.hpp"
#include "kernels/magnitudes.hpp"
#include "storage/sparse.hpp"

// For portable loops along the rows of a matrix in double precision, real or complex.

namespace lacuna::detail {

struct WideMatrix : CsrView {
  const double* values;
  bool has_pairs;

  explicit WideMatrix(const SparseState& matrix)
      : CsrView(matrix.pattern->csr),
        values(static_cast<const double*>(matrix.values->data)),
        has_pairs(is_complex(matrix.dtype())) {}

  LACUNA_INLINE double real(Index entry) const { return values[has_pairs ? 2 * entry : entry]; }
  LACUNA_INLINE double size(Index entry) const {
    return has_pairs ? magnitude(Complex<double>{values[2 * entry], values[2 * entry + 1]})
                     : std::fabs(values[entry]);
  }
};

/// The value, or 0. A compiler for the CPU would make `?:` a branch, which costs more if it can't be
/// predicted.
template <class T>
LACUNA_INLINE T kept_if(bool holds, const T& value) {
#ifdef __CUDA_ARCH__
  return holds ? value : T{};
#else
  using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;
  return std::bit_cast<T>(std::bit_cast<Bits>(value) & -Bits{holds});
#endif
}

/// Under for_each<Lanes>: the largest of 0 and value_of(entry) along a row. All lanes get it.
template <int Lanes, class T, class F>
LACUNA_INLINE T largest_in_row(const CsrView& csr, Index row, F value_of) {
  T largest{};
  const Index end = csr.offsets[row + 1];
#ifdef __CUDA_ARCH__
#pragma unroll 4
  for (Index entry = csr.offsets[row] + threadIdx.x % Lanes; entry < end; entry += Lanes)
    largest = greater<T>(largest, value_of(entry));
  const unsigned group = ~0U >> (warp_lanes - Lanes) << (threadIdx.x % warp_lanes / Lanes * Lanes);
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    largest = greater(largest, __shfl_xor_sync(group, largest, distance));
#else
  for (Index entry = csr.offsets[row]; entry < end; ++entry) largest = greater<T>(largest, value_of(entry));
#endif
  return largest;
}

/// The version of a loop with 1, 4 or 16 lanes to a row, so that each lane has a few entries.
template <class Loop>
Loop by_row_length(const CsrView& csr, Loop one, Loop four, Loop sixteen) {
  return csr.nnz <= 8 * csr.rows ? one : csr.nnz <= 32 * csr.rows ? four : sixteen;
}

}  // namespace lacuna::detail
