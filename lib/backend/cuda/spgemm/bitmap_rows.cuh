#pragma once

#include "backend/cuda/spgemm/row_patterns.cuh"

// Finds the columns of a row of A * B in a bitmap. It takes any row that is too large for hashed_rows.cuh.
namespace lacuna::detail {

inline constexpr int bitmap_warps = 8;
inline constexpr int most_bitmap_words = 8192;

/// Counts the bits, and with `Writes` stores their columns. Each warp takes a stretch of the words.
template <bool Writes>
__device__ __forceinline__ int read_bitmap(const unsigned* bitmap, int words, int first_column,
                                           std::int32_t* out) {
  __shared__ int counts[bitmap_warps];
  const int warp = threadIdx.x / warp_lanes;
  const int stretch = (words + bitmap_warps * warp_lanes - 1) / (bitmap_warps * warp_lanes) * warp_lanes;
  const int end = lesser(words, (warp + 1) * stretch);
  int count = 0;
  for (int i = warp * stretch + lane_number(); i < end; i += warp_lanes) count += __popc(bitmap[i]);
  count = group_sum(count);
  if (lane_number() == 0) counts[warp] = count;
  __syncthreads();
  int total = 0;
  for (int other = 0; other < bitmap_warps; ++other) {
    if (Writes && other < warp) out += counts[other];
    total += counts[other];
  }
  for (int first = warp * stretch; Writes && first < end; first += warp_lanes) {
    const int i = first + lane_number();
    unsigned bits = i < end ? bitmap[i] : 0;
    if (!__any_sync(whole_warp, bits != 0)) continue;
    const int after = inclusive_sum(__popc(bits));
    for (int position = after - __popc(bits); bits != 0; bits &= bits - 1)
      out[position++] = first_column + i * 32 + __ffs(bits) - 1;
    out += shuffle(after, warp_lanes - 1);
  }
  __syncthreads();
  return total;
}

/// The row's least column from `from` on, and its greatest.
__device__ __forceinline__ int2 column_span(const RowPatterns& job, int row, Index from) {
  __shared__ int2 span;
  if (threadIdx.x == 0) span = {0x7fffffff, -1};
  __syncthreads();
  for (Index entry = job.a.offsets[row] + threadIdx.x; entry < job.a.offsets[Index{row} + 1];
       entry += blockDim.x) {
    const Index other = job.a.columns[entry];
    const Index first = from == 0 ? job.b.offsets[other] : job.b.lower_bound(other, from);
    if (first == job.b.offsets[other + 1]) continue;
    atomicMin(&span.x, job.b.columns[first]);
    atomicMax(&span.y, job.b.columns[job.b.offsets[other + 1] - 1]);
  }
  __syncthreads();
  return span;
}

/// A thread block takes a row, one window of columns at a time.
template <bool Writes>
__global__ void __launch_bounds__(bitmap_warps* warp_lanes)
    bitmap_rows(const __grid_constant__ RowPatterns job) {
  extern __shared__ unsigned bitmap[];
  __shared__ Index bases[bitmap_warps][warp_lanes];
  __shared__ unsigned ticket;
  const int warp = threadIdx.x / warp_lanes;
  for (;;) {
    if (threadIdx.x == 0) ticket = atomicAdd(&job.tally->tickets[Writes ? 1 : 0], 1);
    __syncthreads();
    if (ticket >= job.tally->bitmap_rows) return;
    const int row = job.bitmapped[ticket];
    int count = 0;
    for (Index from = 0;;) {
      const int2 span = column_span(job, row, from);
      const int words = lesser((span.y - span.x) / 32 + 1, most_bitmap_words);
      const int high = static_cast<int>(lesser<Index>(span.y, Index{span.x} + words * 32 - 1));
      for (int i = threadIdx.x; i < words; i += blockDim.x) bitmap[i] = 0;
      __syncthreads();
      ProductWalk{job.a, job.b, bases[warp], from > 0 || high < span.y, span.x, high, warp, bitmap_warps}(
          row, [&](const auto& columns, int /*count*/) {
#pragma unroll
            for (int n = 0; n < ProductWalk::batch; ++n) {
              if (columns[n] >= 0)
                atomicOr(bitmap + ((columns[n] - span.x) >> 5), 1U << ((columns[n] - span.x) & 31));
            }
            return true;
          });
      __syncthreads();
      count += read_bitmap<Writes>(bitmap, words, span.x,
                                   Writes ? job.columns + job.starts[row] + count : nullptr);
      if (high == span.y) break;
      from = Index{high} + 1;
    }
    if (!Writes && threadIdx.x == 0) job.set_count(row, count);
  }
}

}  // namespace lacuna::detail
