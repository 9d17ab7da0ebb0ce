#pragma once

#include <optional>

#include "formats/analysis.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail {

/// What the kernels for sparse times dense need to know about a pattern.
struct RowProfile {
  RowFacts facts;
  Array<RowChunk> chunks;
  Array<std::uint32_t> tile_columns;
};

// Both are cached with the pattern.
Index longest_row_of(const PatternPtr& pattern);
std::shared_ptr<const RowProfile> row_profile_of(const PatternPtr& pattern);

/// Nothing unless it is cached.
std::optional<Index> known_longest_row(const PatternPtr& pattern);

}  // namespace lacuna::detail
