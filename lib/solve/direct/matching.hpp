#pragma once

#include <optional>

#include "lacuna/storage/sparse_state.hpp"

namespace lacuna::detail {

/// A perfect bipartite matching: for each column, a different row that has an entry in it. Nothing if there
/// is none.
std::optional<std::vector<Index>> full_matching(const HostIndices& csr, Index size);

}  // namespace lacuna::detail
