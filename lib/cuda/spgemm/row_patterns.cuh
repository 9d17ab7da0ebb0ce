#pragma once

#include "cuda/spgemm/product_walk.cuh"

// The columns of each row of A * B. Each method runs twice: to count them, and then with `Writes` to store
// them in order. A row that is too much for one method is listed for the next.
namespace lacuna::detail {

struct ProductTally {
  Index entries;  // The last of the running sums, which the rest follows in memory.
  unsigned hashed_rows;
  unsigned bitmap_rows;
  unsigned longest_row;
  unsigned tickets[2];
  unsigned long long saved_words;
};

struct RowPatterns {
  CsrView a;
  CsrView b;
  Index* starts;  // Each row's count, and later its first entry.
  ProductTally* tally;
  int* hashed;  // A row that went on to the bitmap becomes negative here.
  int* bitmapped;
  // The words that hashing found, as far as there is room, so that they needn't be found again.
  uint2* saved;
  Index room;
  Index* saved_at;  // For each hashed row: its first word times 512, plus their count; or -1.
  std::int32_t* columns;

  __device__ __forceinline__ void set_count(Index row, int count) const {
    starts[row] = count;
    if (static_cast<unsigned>(count) > __ldca(&tally->longest_row))
      atomicMax(&tally->longest_row, count);  // A stale value only costs an atomic.
  }
};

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
  }
  const bool is_short = products <= short_row_products;
  int heads[short_row_entries];
#pragma unroll
  for (int k = 0; k < short_row_entries; ++k) heads[k] = is_short && left[k] > 0 ? ends[k][-left[k]] : none;
  int count = 0;
  for (;; ++count) {
    int least = none;
#pragma unroll
    for (int k = 0; k < short_row_entries; ++k) least = lesser(least, heads[k]);
    if (least == none) break;
    if constexpr (Writes) merged[threadIdx.x][count] = least;
#pragma unroll
    for (int k = 0; k < short_row_entries; ++k) {
      if (heads[k] == least) heads[k] = --left[k] > 0 ? ends[k][-left[k]] : none;
    }
  }
  if constexpr (Writes) {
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
    const unsigned listed = __ballot_sync(whole_warp, !is_short);
    unsigned place = 0;
    if (lane_number() == 0 && listed != 0) place = atomicAdd(&job.tally->hashed_rows, __popc(listed));
    place = shuffle(place, 0) + __popc(listed & lanes_below());
    if (!is_short) job.hashed[place] = static_cast<int>(row);
    if (row < job.a.rows) job.set_count(row, count);
  }
}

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

  /// A word's place is the count of the columns in lower words.
  __device__ __forceinline__ void write(std::int32_t* out, int words) {
    for (int i = lane_number(); i < (words + 3) / 4 * 4; i += warp_lanes)
      sizes[i] = i < words ? slots[used[i]].x << 6 | __popc(slots[used[i]].y) : 0;
    __syncwarp();
    for (int i = lane_number(); i < words; i += warp_lanes) {
      const uint2 word = slots[used[i]];
      const auto if_lower = [own = word.x << 6](unsigned size) { return size < own ? size & 63 : 0; };
      unsigned place = 0;
      for (int j = 0; j < words; j += 4) {
        const uint4 four = *reinterpret_cast<const uint4*>(sizes + j);
        place += if_lower(four.x) + if_lower(four.y) + if_lower(four.z) + if_lower(four.w);
      }
      for (unsigned bits = word.y; bits != 0; bits &= bits - 1) out[place++] = word.x * 32 + __ffs(bits) - 1;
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
    for (int place = after - __popc(bits); bits != 0; bits &= bits - 1)
      out[place++] = first_column + i * 32 + __ffs(bits) - 1;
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
