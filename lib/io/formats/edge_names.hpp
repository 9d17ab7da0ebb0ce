#pragma once

#include <optional>

#include "io/formats/table_text.hpp"

// What the names in an edge list's heading mean.
namespace lacuna::detail {

enum class ColumnRole : std::uint8_t {
  unknown,
  source,
  target,
  weight,
  quantity,  // Such as a cost: no node, and the weight if nothing else is.
  serial,    // Such as "id": no weight, and perhaps a node.
  aside      // Such as a label, a time, or no name at all.
};

ColumnRole role_of(std::string_view name);

/// The columns that may hold each node. Both lists are empty unless the names make a pair, such as source and
/// target, u and v, or node1 and node2.
struct NodeColumns {
  std::vector<std::size_t> sources;
  std::vector<std::size_t> targets;

  bool are_named() const { return !sources.empty() && !targets.empty(); }
};

NodeColumns node_columns(const TableFields& names);

}  // namespace lacuna::detail
