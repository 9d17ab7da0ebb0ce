#pragma once

#include "storage/sparse_moves.hpp"

namespace lacuna::detail {

/// The softmax of each row of a real matrix, which isn't transposed if it is sparse. `out` is then its
/// values, and otherwise a dense matrix. It allocates its workspace now.
Task softmax_of_rows(Device& device, const Lookup& scores, Extents extents, const DenseState& out);

}  // namespace lacuna::detail
