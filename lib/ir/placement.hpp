#pragma once

#include "lacuna/ir/tree.hpp"
#include "lacuna/kernels/operands.hpp"

namespace lacuna::detail {

/// Where the operands of blockdiag(A, B, ...), block_matrix or concat go. Blocks of zeros are left out.
struct Placement {
  Index rows = 0;
  Index cols = 0;
  std::vector<const TreeNode*> parts;
  std::vector<Position> corners;
};

/// Throws ShapeError if they don't fit.
Placement placement_of(const Tree& tree, const TreeNode& node);

}  // namespace lacuna::detail
