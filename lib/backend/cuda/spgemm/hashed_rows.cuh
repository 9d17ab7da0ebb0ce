#pragma once

#include "backend/cuda/spgemm/row_patterns.cuh"

// Finds the columns of a row of A * B in a hash table in shared memory. It takes the rows that are too large
// for merged_rows.cuh.
namespace lacuna::detail {

/// A set of columns, as a hash table of 32-bit words of a bitmap. Neighbouring columns share a slot, so there
/// is less to sort.
struct WordTable {
  static constexpr int slot_bits = 9;
  static constexpr int most_words = 256;
  static constexpr int capacity = most_words + warp_lanes;
  static constexpr unsigned empty = ~0U;

  uint2 slots[1 << slot_bits];           // A word's number, and its bits.
  alignas(16) unsigned sizes[capacity];  // A word's number, with its count in the low 6 bits.
  Index bases[warp_lanes];
  std::uint16_t used[capacity];

  /// The whole warp calls it, with -1 for no column. Returns the new count of words.
  __device__ __forceinline__ int insert(int column, int words) {
    const unsigned key = column >> 5;
    const unsigned bit = 1U << (column & 31);
    unsigned slot = key * 0x9e3779b1U >> (32 - slot_bits);
    bool is_new = false;
    for (bool open = column >= 0; __any_sync(whole_warp, open);) {
      uint2 seen = open ? slots[slot] : uint2{};
      __syncwarp();
      if (open && seen.x == empty) {
        seen.x = atomicCAS(&slots[slot].x, empty, key);
        is_new = seen.x == empty;
      }
      if (open && (is_new || seen.x == key)) {
        if ((seen.y & bit) == 0) atomicOr(&slots[slot].y, bit);
        open = false;
      }
      if (open) slot = (slot + 1) % (1 << slot_bits);
      __syncwarp();
    }
    const unsigned added = __ballot_sync(whole_warp, is_new);
    if (is_new) used[words + __popc(added & lanes_below())] = static_cast<std::uint16_t>(slot);
    return words + __popc(added);
  }

  /// Writes the columns in order: each word's start after the columns of all lower words.
  __device__ __forceinline__ void write(std::int32_t* out, int words) {
    for (int i = lane_number(); i < (words + 3) / 4 * 4; i += warp_lanes)
      sizes[i] = i < words ? slots[used[i]].x << 6 | __popc(slots[used[i]].y) : 0;
    __syncwarp();
    for (int i = lane_number(); i < words; i += warp_lanes) {
      const uint2 word = slots[used[i]];
      const auto if_lower = [own = word.x << 6](unsigned size) { return size < own ? size & 63 : 0; };
      unsigned position = 0;
      for (int j = 0; j < words; j += 4) {
        const uint4 four = *reinterpret_cast<const uint4*>(sizes + j);
        position += if_lower(four.x) + if_lower(four.y) + if_lower(four.z) + if_lower(four.w);
      }
      for (unsigned bits = word.y; bits != 0; bits &= bits - 1)
        out[position++] = word.x * 32 + __ffs(bits) - 1;
    }
  }

  /// Returns how many columns there were.
  __device__ __forceinline__ int clear(int words) {
    int count = 0;
    __syncwarp();
    for (int i = lane_number(); i < words; i += warp_lanes) {
      count += __popc(slots[used[i]].y);
      slots[used[i]] = {empty, 0};
    }
    __syncwarp();
    return group_sum(count);
  }
};

__device__ __forceinline__ void save_words(const RowPatterns& job, const WordTable& table, int words,
                                           unsigned number) {
  const auto first =
      static_cast<Index>(shuffle(lane_number() == 0 ? atomicAdd(&job.tally->saved_words, words) : 0, 0));
  const bool has_room = first + words <= job.room;
  if (lane_number() == 0) job.saved_at[number] = has_room ? first * 512 + words : -1;
  for (int i = lane_number(); has_room && i < words; i += warp_lanes)
    job.saved[first + i] = table.slots[table.used[i]];
}

inline constexpr int hash_warps = 4;

/// A warp takes a row.
template <bool Writes>
__global__ void __launch_bounds__(hash_warps* warp_lanes) hash_rows(const __grid_constant__ RowPatterns job) {
  __shared__ WordTable tables[hash_warps];
  WordTable& table = tables[threadIdx.x / warp_lanes];
  const unsigned rows = job.tally->hashed_rows;
  for (int slot = lane_number(); slot < 1 << WordTable::slot_bits; slot += warp_lanes)
    table.slots[slot] = {WordTable::empty, 0};
  for (unsigned number = blockIdx.x * hash_warps + threadIdx.x / warp_lanes; number < rows;
       number += gridDim.x * hash_warps) {
    const int row = job.hashed[number];
    if (row < 0) continue;
    const Index saved_at = Writes && job.room > 0 ? job.saved_at[number] : -1;
    int words = saved_at >= 0 ? static_cast<int>(saved_at % 512) : 0;
    for (int i = lane_number(); i < words; i += warp_lanes) {
      table.slots[i] = job.saved[saved_at / 512 + i];
      table.used[i] = static_cast<std::uint16_t>(i);
    }
    const bool fits =
        saved_at >= 0 || ProductWalk{job.a, job.b, table.bases}(row, [&](const auto& columns, int count) {
#pragma unroll
          for (int n = 0; n < ProductWalk::batch; ++n) {
            if (n < count && words <= WordTable::most_words) words = table.insert(columns[n], words);
          }
          return words <= WordTable::most_words;
        });
    __syncwarp();
    if constexpr (Writes) table.write(job.columns + job.starts[row], words);
    if (!Writes && fits && job.room > 0) save_words(job, table, words, number);
    const int count = table.clear(words);
    if (Writes || lane_number() != 0) continue;
    if (fits) {
      job.set_count(row, count);
    } else {
      job.hashed[number] = -1;
      job.bitmapped[atomicAdd(&job.tally->bitmap_rows, 1)] = row;
    }
  }
}

}  // namespace lacuna::detail
