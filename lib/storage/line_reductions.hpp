#pragma once

#include "lacuna/base/payloads.hpp"
#include "storage/sparse_moves.hpp"

namespace lacuna::detail {

/// out(i) comes from row first_row + i of the matrix, which isn't transposed if it is sparse.
struct LineJob {
  LineReduction reduction;
  Lookup matrix;
  Index cols = 0;
  Index first_row = 0;
  Lookup partner = {};  // Of a dot product, which takes its column first_col + i.
  Index first_col = 0;
};

/// Allocates its workspace now.
Task reduce_lines(Device& device, const LineJob& job, const DenseState& out);

}  // namespace lacuna::detail
