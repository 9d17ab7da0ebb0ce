#pragma once

#include "backend/edges.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail {

/// A sparse matrix with weights of float, times a dense one of 16 bits whose rows have no gaps. The result
/// has either type.
Task multiply_halves(Device& device, const Edges& edges, const Multiplier& scale, const DenseState& right,
                     const DenseState& out);

}  // namespace lacuna::detail
