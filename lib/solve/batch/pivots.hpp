#pragma once

#include <optional>

#include "solve/batch/structure.hpp"

namespace lacuna::detail::batch {

/// Multiply-adds in one member's factorisation. Beyond it, a member is worth a solver of its own.
inline constexpr double most_operations = 2e9;

/// The row and the column that each step eliminates.
struct Pivots {
  Vertices rows;
  Vertices cols;
};

/// Pivots that suit member k, and little fill. Nothing if it is singular, not finite or too costly. Waits.
std::optional<Pivots> pivots_for(Device& device, const Structure& structure, const SparseState& members,
                                 Index k);

}  // namespace lacuna::detail::batch
