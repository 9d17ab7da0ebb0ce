#pragma once

#include "storage/pattern.hpp"

// A mesh that is numbered at random reads each row of a dense operand from memory again and again. If linked
// rows are visited at about the same time, the caches serve those reads, and nothing has to be renumbered.
namespace lacuna::detail {

struct VisitingOrder {
  Array<std::int32_t> rows;
  Array<Index> offsets;  // That the rows would have in this order.
};

/// For a GPU's product that reads `row_bytes` of a dense operand for each entry. It is null where the given
/// order is about as good, or finding another wouldn't pay. It is cached with the pattern.
std::shared_ptr<const VisitingOrder> visiting_order_for(Device& device, const PatternPtr& pattern,
                                                        Index row_bytes);

/// Longer rows first, so that rows that share a warp end together. It has no offsets, and is cached too.
std::shared_ptr<const VisitingOrder> rows_by_length(const PatternPtr& pattern);

}  // namespace lacuna::detail
