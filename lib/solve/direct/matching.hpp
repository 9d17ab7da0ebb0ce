#pragma once

#include <optional>

#include "lacuna/storage/sparse_state.hpp"

namespace lacuna::detail {

/// Gives each column a row of its own, or nothing if that can't be done.
std::optional<std::vector<Index>> full_matching(const HostIndices& csr, Index size);

}  // namespace lacuna::detail
