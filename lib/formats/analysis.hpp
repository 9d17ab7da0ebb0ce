#pragma once

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// What a pattern would take in the sliced or the block format.
struct Footprint {
  Index values = 0;  // With padding.
  Index index_bytes = 0;
};

/// A slice finds its slots and index words through 32-bit positions.
inline bool fits_slices(const Footprint& footprint) {
  return footprint.values / 32 < (Index{1} << 32) && footprint.index_bytes / 4 < (Index{1} << 32);
}

/// What the planner needs for a product with a dense matrix.
struct RowFacts {
  int block_size = 1;
  bool runs_along_diagonals = false;
  Index longest_row = 0;  // 0 unless some are long enough to be cut into chunks.
};

/// What analysing a pattern tells the planner.
struct Analysis {
  int block_size = 1;
  Index long_entries = 0;       // In rows too long for a slice.
  Index diagonal_entries = 0;   // In slices whose rows share their offsets.
  Index scattered_entries = 0;  // In slices that need 32-bit columns.
  Index hot_entries = 0;        // An estimate of those whose column is kept in shared memory.
  Footprint sliced;
  Footprint block;
};

}  // namespace lacuna::detail
