#pragma once

#include "storage/sparse.hpp"

namespace lacuna::detail {

/// Which triangle a pattern has, and its level schedule: the rows, sorted by level.
struct TriangleOrder {
  enum class Side : std::uint8_t { neither, lower, upper };

  Side side = Side::neither;
  Array<std::int32_t> rows = {};
  Index depth = 0;                       // The number of levels. A row needs only rows of earlier levels.
  std::vector<Index> level_starts = {};  // In `rows`, and then its end. Empty unless the levels are wide.
};

/// Cached with the pattern.
std::shared_ptr<const TriangleOrder> triangle_order_of(const PatternPtr& pattern);

/// The level of each row of a triangle, counted from 1.
Array<std::uint32_t> levels_of_rows(Device& device, const CsrView& csr, bool is_lower);

}  // namespace lacuna::detail
