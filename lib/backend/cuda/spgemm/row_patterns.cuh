#pragma once

#include "backend/cuda/spgemm/product_walk.cuh"

// The columns of each row of A * B. Each method runs twice: to count them, and then with `Writes` to store
// them in order. A row that is too much for one method is listed for the next.
namespace lacuna::detail {

struct ProductTally {
  Index entries;  // The last of the running sums. The other members follow it in memory.
  unsigned hashed_rows;
  unsigned bitmap_rows;
  unsigned longest_row;
  unsigned has_long_run;  // In a row of A with few entries.
  unsigned gave_up;       // At a row of A that is too long.
  unsigned tickets[2];
  unsigned long long saved_words;
};

struct RowPatterns {
  CsrView a;
  CsrView b;
  Index longest_left_row;
  Index* starts;  // Each row's count, and later its first entry.
  ProductTally* tally;
  int* hashed;  // A row that went on to the bitmap becomes negative here.
  int* bitmapped;
  // The words that hashing found, as far as there is room, so that they needn't be found again.
  uint2* saved;
  Index room;
  Index* saved_at;  // For each hashed row: its first word times 512, plus their count; or -1.
  std::int32_t* columns;
  std::uint64_t* short_positions;  // Null if they aren't kept.

  __device__ __forceinline__ void set_count(Index row, int count) const {
    starts[row] = count;
    if (static_cast<unsigned>(count) > __ldca(&tally->longest_row))
      atomicMax(&tally->longest_row, count);  // A stale value only costs an atomic.
  }
};

}  // namespace lacuna::detail
