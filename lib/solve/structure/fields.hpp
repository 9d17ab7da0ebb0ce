#pragma once

#include "solve/structure/nodes.hpp"

// What the unknowns of a node stand for. All of this waits.
namespace lacuna::detail {

enum class FieldKind : std::uint8_t {
  components,  // Of one vector, as in a solid. A constant in any one field is nearly null.
  values,      // Of one function, as in elements of high order, or in nodes whose fields are mixed up.
  uncoupled,   // They have no entries in common.
  unclear      // No constant is nearly null in these units.
};

/// What most rows show. `units` has a double for each of this process's unknowns, or is null for ones.
FieldKind kind_of_fields(const LinearSystem& system, const Nodes& nodes, const DensePtr& units);

/// For nodes whose unknowns each come in another order: the same nodes, with their fields matched up. Nothing
/// if that doesn't show a solid's components.
std::optional<Nodes> with_aligned_fields(const LinearSystem& system, const Nodes& nodes,
                                         const DensePtr& units);

}  // namespace lacuna::detail
