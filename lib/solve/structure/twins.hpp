#pragma once

#include "storage/sparse.hpp"

// Twins are rows with the same neighbours, as the unknowns of one node have. All of this waits.
namespace lacuna::detail {

inline constexpr int most_twins = 8;
inline constexpr Index longest_twin_row = 1024;

/// A row's place among its twins.
struct Twin {
  std::int32_t first;
  std::int16_t rank;
  std::int16_t count;
};

struct Twins {
  Index usual_count = 1;
  Array<Twin> of_row = {};  // Empty if that is 1.
};

/// Rows with just the same columns.
Array<Twin> exact_twins(CsrView csr);

/// Those, or if most rows have none, rows that differ by dropped zeros.
Twins find_twins(const CsrView& csr);

}  // namespace lacuna::detail
