#pragma once

#include "backend/cuda/spgemm/row_patterns.cuh"

// Finds the columns of a row of A * B by merging rows of B. It takes the rows with few products.
namespace lacuna::detail {

inline constexpr int merge_threads = 128;

/// A thread merges B's rows in registers.
template <bool Writes>
__global__ void __launch_bounds__(merge_threads) merge_rows(const __grid_constant__ RowPatterns job) {
  constexpr int none = 0x7fffffff;
  __shared__ int merged[Writes ? merge_threads : 1][short_row_products + 1];
  const Index row = Index{blockIdx.x} * merge_threads + threadIdx.x;
  const Index first = row < job.a.rows ? job.a.offsets[row] : 0;
  const Index length = row < job.a.rows ? job.a.offsets[row + 1] - first : 0;
  const std::int32_t* ends[short_row_entries];
  int left[short_row_entries];
  int products = length > short_row_entries ? short_row_products + 1 : 0;
#pragma unroll
  for (int k = 0; k < short_row_entries; ++k)
    left[k] = k < length && length <= short_row_entries ? job.a.columns[first + k] : -1;
#pragma unroll
  for (int k = 0; k < short_row_entries; ++k) {
    const Index end = left[k] >= 0 ? job.b.offsets[Index{left[k]} + 1] : 0;
    left[k] = left[k] >= 0
                  ? static_cast<int>(lesser<Index>(end - job.b.offsets[left[k]], short_row_products + 1))
                  : 0;
    ends[k] = job.b.columns + end;
    products += left[k];
    if (!Writes && left[k] > short_row_entries && __ldca(&job.tally->has_long_run) == 0)
      job.tally->has_long_run = 1;
  }
  const bool is_short = products <= short_row_products;
  int heads[short_row_entries];
#pragma unroll
  for (int k = 0; k < short_row_entries; ++k) heads[k] = is_short && left[k] > 0 ? ends[k][-left[k]] : none;
  // A run's last product ends up in the lowest byte, and all ones mean none.
  std::uint64_t positions[short_row_entries];
#pragma unroll
  for (std::uint64_t& word : positions) word = ~std::uint64_t{0};
  int count = 0;
  for (;; ++count) {
    int least = none;
#pragma unroll
    for (int k = 0; k < short_row_entries; ++k) least = lesser(least, heads[k]);
    if (least == none) break;
    if constexpr (Writes) merged[threadIdx.x][count] = least;
#pragma unroll
    for (int k = 0; k < short_row_entries; ++k) {
      if (heads[k] != least) continue;
      heads[k] = --left[k] > 0 ? ends[k][-left[k]] : none;
      positions[k] = positions[k] << 8 | count;
    }
  }
  if constexpr (Writes) {
#pragma unroll
    for (int k = 0; k < short_row_entries; ++k) {
      if (job.short_positions != nullptr && is_short && k < length)
        job.short_positions[first + k] = positions[k];
    }
    // Eight lanes copy each row, so that the stores are whole sectors.
    constexpr int lanes = 8;
    const Index start = count > 0 ? job.starts[row] : 0;
    __syncwarp();
#pragma unroll
    for (int owner = lane_number() / lanes; owner < warp_lanes; owner += warp_lanes / lanes) {
      std::int32_t* out = job.columns + shuffle(start, owner);
      const int size = shuffle(count, owner);
      for (int i = lane_number() % lanes; i < size; i += lanes)
        out[i] = merged[threadIdx.x - lane_number() + owner][i];
    }
  } else {
    if (length > job.longest_left_row) job.tally->gave_up = 1;
    const bool is_listed = !is_short && length <= job.longest_left_row;
    const unsigned listed = __ballot_sync(whole_warp, is_listed);
    unsigned position = 0;
    if (lane_number() == 0 && listed != 0) position = atomicAdd(&job.tally->hashed_rows, __popc(listed));
    position = shuffle(position, 0) + __popc(listed & lanes_below());
    if (is_listed) job.hashed[position] = static_cast<int>(row);
    if (row < job.a.rows) job.set_count(row, count);
  }
}

}  // namespace lacuna::detail
