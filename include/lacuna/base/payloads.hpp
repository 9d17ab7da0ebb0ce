#pragma once

#include <limits>

#include "lacuna/base/config.hpp"

// What structural nodes hold besides their operands.
namespace lacuna::detail {

struct NoPayload {};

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
