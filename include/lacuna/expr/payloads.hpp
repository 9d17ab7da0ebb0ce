#pragma once

#include <limits>

#include "lacuna/core/config.hpp"

// What structural nodes hold besides their operands.
namespace lacuna::detail {

/// The diagonals to keep, by column minus row.
struct Band {
  static constexpr Index unbounded = std::numeric_limits<Index>::max();
  Index lowest = -unbounded;
  Index highest = unbounded;

  LACUNA_INLINE bool has(Index row, Index col) const { return col - row >= lowest && col - row <= highest; }
};

/// How a block matrix's operands, given row by row, are arranged.
struct Grid {
  int cols;
};

}  // namespace lacuna::detail
