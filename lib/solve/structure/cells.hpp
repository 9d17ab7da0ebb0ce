#pragma once

#include "solve/structure/nodes.hpp"

// The cells of a reservoir's Jacobian, each with a pressure and some transported fields. All of this waits.
namespace lacuna::detail {

/// The inverse of the matrix of the entries within each cell. Throws SingularError if there is none.
SparsePtr inverse_of_cell_blocks(const LinearSystem& system, const Nodes& cells);

struct Pressures {
  AnyVector mask;  // 1 or 0, in double precision.
  bool stand_out;  // Whether the other fields are far less elliptic.
};

/// The system has been multiplied by that inverse. A pressure is the unknown of its cell that is most
/// strongly linked to its neighbours in both directions, since transport goes only downstream.
Pressures find_pressures(const LinearSystem& decoupled, const Nodes& cells);

}  // namespace lacuna::detail
