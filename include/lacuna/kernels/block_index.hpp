#pragma once

#include "lacuna/base/config.hpp"

namespace lacuna::detail {

/// Where each block of a batch lies, for kernels. Blocks follow each other without gaps.
struct BlockIndex {
  Index count = 0;
  Index uniform_size = 0;
  // Both have count + 1 elements, or are null when all blocks have uniform_size.
  const Index* first_rows = nullptr;
  const Index* first_values = nullptr;

  LACUNA_INLINE Index first_row(Index k) const {
    return first_rows != nullptr ? first_rows[k] : k * uniform_size;
  }
  LACUNA_INLINE Index first_value(Index k) const {
    return first_values != nullptr ? first_values[k] : k * uniform_size * uniform_size;
  }
  LACUNA_INLINE Index size(Index k) const {
    return first_rows != nullptr ? first_rows[k + 1] - first_rows[k] : uniform_size;
  }
};

}  // namespace lacuna::detail
