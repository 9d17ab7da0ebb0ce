#pragma once

#include "lacuna/core/config.hpp"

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

/// What analysing a pattern tells the planner.
struct Analysis {
  int block_size = 1;
  Index long_entries = 0;       // In rows that stay in CSR.
  Index diagonal_entries = 0;   // In slices whose rows share their offsets.
  Index scattered_entries = 0;  // In slices that need 32-bit columns.
  Footprint sliced;
  Footprint block;
};

}  // namespace lacuna::detail
