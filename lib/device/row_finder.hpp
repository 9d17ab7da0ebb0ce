#pragma once

#include "device/warp.hpp"
#include "lacuna/kernels/sparse_views.hpp"

namespace lacuna::detail {

/// A warp takes this many consecutive entries, and fewer if the GPU would otherwise not be full.
LACUNA_INLINE Index entries_per_warp(const CsrView& csr) {
  return lesser<Index>(8, (csr.nnz >> 20) + 1) * warp_lanes;
}

/// Finds the rows of consecutive entries, 32 at a time. The whole warp makes each call.
class RowFinder {
 public:
  LACUNA_INLINE RowFinder(const CsrView& csr, Index first) : csr_(csr), first_(first) {
#ifdef __CUDA_ARCH__
    // Each step of the search looks at 32 rows.
    for (int shift = (63 - __clzll(csr.rows | 1)) / 5 * 5; shift >= 0; shift -= 5) {
      const std::uint32_t reached = lanes_where([&](int lane) {
        const Index row = row_ + (Index{lane} << shift);
        return row < csr.rows && csr.offsets[row] <= first;
      });
      row_ += Index{greater(__popc(reached) - 1, 0)} << shift;
    }
    load_ends();
#else
    row_ = csr.row_of(first);
#endif
  }

  /// The row of entry start + lane, or of the last entry if that is beyond it. `start` only grows.
  LACUNA_INLINE Index row_of(Index start, int lane) {
    const Index entry = lesser(start + lane, csr_.nnz - 1);
#ifdef __CUDA_ARCH__
    const auto distance = static_cast<int>(entry - first_);
    const auto is_covered = [&] {
      return __all_sync(~0U, __shfl_sync(~0U, end_, warp_lanes - 1) > distance);
    };
    if (!is_covered()) {
      row_ = csr_.row_from(row_, start);
      load_ends();
      if (!is_covered()) return csr_.row_from(row_, entry);
    }
    int passed = 0;
#pragma unroll
    for (int step = warp_lanes / 2; step > 0; step /= 2)
      passed += __shfl_sync(~0U, end_, passed + step - 1) <= distance ? step : 0;
    return row_ + passed;
#else
    return row_ = csr_.row_from(row_, entry);
#endif
  }

 private:
#ifdef __CUDA_ARCH__
  __device__ __forceinline__ void load_ends() {
    end_ = static_cast<int>(lesser<Index>(
        csr_.offsets[lesser<Index>(row_ + 1 + threadIdx.x % warp_lanes, csr_.rows)] - first_, 1 << 30));
  }

  int end_ = 0;  // The end of row row_ + lane, counted from first_.
#endif
  const CsrView& csr_;
  [[maybe_unused]] Index first_;
  Index row_ = 0;
};

}  // namespace lacuna::detail
