#pragma once

#include "solve/structure/twins.hpp"
#include "solve/system/linear_system.hpp"

// Finds the unknowns that belong to one node of a mesh, or to one cell. All of this waits.
namespace lacuna::detail {

/// A process's unknowns, in groups that have the same neighbours.
struct Nodes {
  static constexpr int most_found = most_twins;  // Unknowns at a node that isn't consecutive.

  Index size = 1;  // The usual number of unknowns at a node, which is the same on all processes.
  Index count = 0;
  bool are_consecutive = true;  // And then all have the usual size.
  Array<std::int32_t> of_row = {};
  Array<std::int32_t> field_of_row = {};  // Below `size`, such as 0, 1 and 2 for x, y and z.
};

Nodes consecutive_nodes(Index rows, Index size);

/// A node of the usual size has its fields in order. In any other, an unknown takes the field of the usual
/// nodes that pulls it most.
Array<std::int32_t> fields_of_twins(const SparseState& matrix, const Twins& found);

/// In any numbering, and with some nodes of other sizes. A `given` size other than 0 stands for consecutive
/// nodes, and `who` names its option in an error. If the size is 1, the arrays are empty.
Nodes find_nodes(const LinearSystem& system, Index given, const char* who);

}  // namespace lacuna::detail
