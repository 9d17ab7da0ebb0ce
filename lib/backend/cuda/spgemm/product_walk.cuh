#pragma once

#include "lacuna/kernels/combine.cuh"

// Deals the columns of the products of one row of A * B to a warp's lanes, 32 at a time, however long B's
// rows are. The products of one entry of A are a run.
namespace lacuna::detail {

__device__ __forceinline__ int lane_number() { return threadIdx.x % warp_lanes; }
__device__ __forceinline__ unsigned lanes_below() { return (1U << lane_number()) - 1; }

__device__ __forceinline__ unsigned warp_or(unsigned bits) {
#if __CUDA_ARCH__ >= 800
  return __reduce_or_sync(whole_warp, bits);
#else
  for (int distance = warp_lanes / 2; distance > 0; distance /= 2)
    bits |= __shfl_xor_sync(whole_warp, bits, distance);
  return bits;
#endif
}

__device__ __forceinline__ int inclusive_sum(int value) {
#pragma unroll
  for (int distance = 1; distance < warp_lanes; distance *= 2) {
    const int below = __shfl_up_sync(whole_warp, value, distance);
    if (lane_number() >= distance) value += below;
  }
  return value;
}

/// Narrows `count` sorted columns to those from `low` to `high`. The two searches go side by side.
__device__ __forceinline__ void clip_run(const std::int32_t* columns, int low, int high, int& skipped,
                                         int& count) {
  int end = 0;
  skipped = 0;
  for (int step = count > 0 ? 1 << (31 - __clz(count)) : 0; step > 0; step /= 2) {
    const int first_probe = skipped + step <= count ? columns[skipped + step - 1] : 0x7fffffff;
    const int end_probe = end + step <= count ? columns[end + step - 1] : 0x7fffffff;
    skipped += first_probe < low ? step : 0;
    end += end_probe <= high ? step : 0;
  }
  count = end - skipped;
}

struct ProductWalk {
  static constexpr int batch = 4;

  const CsrView& a;
  const CsrView& b;
  Index* bases;  // Shared memory for 32, which is the warp's own.
  // Only B's columns from `low` to `high` count, if `is_clipped`.
  bool is_clipped = false;
  int low = 0;
  int high = 0;
  // Several warps can share a row.
  int warp = 0;
  int warps = 1;

  /// Calls use(columns, how many of the batch have any) until that returns false. A lane without one gets -1.
  template <class Use>
  __device__ __forceinline__ bool operator()(Index row, Use use) const {
    constexpr Index longest_run = 1 << 25;  // So that 32 of them add up in 32 bits.
    const Index end = a.offsets[row + 1];
    for (Index first = a.offsets[row]; first < end; first += warp_lanes) {
      const Index own = first + lane_number();
      Index next = 0;
      Index stop = 0;
      if (own < end) find_run(a.columns[own], next, stop);
      for (unsigned open; (open = __ballot_sync(whole_warp, next < stop)) != 0;) {
        const int count = static_cast<int>(lesser(stop - next, longest_run));
        const int after = inclusive_sum(count);
        __syncwarp();
        if (count > 0) bases[__popc(open & lanes_below())] = next - (after - count);
        __syncwarp();
        if (!deal(count > 0 ? after - count : 0x7fffffff, shuffle(after, warp_lanes - 1), use)) return false;
        next += count;
      }
    }
    return true;
  }

 private:
  __device__ __forceinline__ void find_run(Index row, Index& first, Index& end) const {
    first = b.offsets[row];
    end = b.offsets[row + 1];
    if (!is_clipped) return;
    int skipped = 0;
    int count = static_cast<int>(end - first);
    clip_run(b.columns + first, low, high, skipped, count);
    first += skipped;
    end = first + count;
  }

  template <class Use>
  __device__ __forceinline__ bool deal(int start, int total, Use use) const {
    for (int done = warp * batch * warp_lanes; done < total; done += warps * batch * warp_lanes) {
      int runs = __popc(__ballot_sync(whole_warp, start < done));
      int columns[batch];
#pragma unroll
      for (int n = 0; n < batch; ++n) {
        const int first = done + n * warp_lanes;
        const auto position = static_cast<unsigned>(start - first);
        const unsigned starts = warp_or(position < warp_lanes ? 1U << position : 0);
        const int run = runs + __popc(starts << (warp_lanes - 1 - lane_number())) - 1;
        columns[n] = first + lane_number() < total ? b.columns[bases[run] + first + lane_number()] : -1;
        runs += __popc(starts);
      }
      if (!use(columns, lesser(batch, (total - done + warp_lanes - 1) / warp_lanes))) return false;
    }
    return true;
  }
};

/// A row of A with at most this many entries, and products, is handled by one thread or a few lanes.
inline constexpr int short_row_entries = 8;
inline constexpr int short_row_products = 64;

/// Eight lanes compute the values of a row with up to this many entries in A and in the result. Other rows
/// take a warp, most of which idles if B's rows are short, as in a multigrid's coarse matrices. On an H100,
/// the wider limits take poisson2d's whole solve from 37.9 to 33.3 ms (33.5 with 64 columns and a mean of
/// 32).
struct ShortRowLimits {
  static constexpr int most_columns = 128;
  int entries = short_row_entries;
  int columns = short_row_products;

  ShortRowLimits(const CsrView& b, bool has_short_positions) {
    if (has_short_positions || b.nnz > 16 * b.rows) return;
    entries = 256;
    columns = most_columns;
  }
  LACUNA_INLINE bool exceeded_by(const CsrView& a, const CsrView& c, Index row) const {
    return a.length(row) > entries || c.length(row) > columns;
  }
};

}  // namespace lacuna::detail
