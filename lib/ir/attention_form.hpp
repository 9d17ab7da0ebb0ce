#pragma once

#include "kernels/softmax.hpp"
#include "lacuna/ir/tree.hpp"

namespace lacuna::detail {

/// The parts of row_softmax(scale * hadamard(mask, queries * turned_keys)) * values.
struct AttentionForm {
  const TreeNode* mask = nullptr;
  const TreeNode* queries = nullptr;
  const TreeNode* turned_keys = nullptr;
  const TreeNode* values = nullptr;
  const TreeNode* scale = nullptr;  // A number or a Scalar, if there is one.
  bool divides = false;             // By the scale.
  Index heads = 1;
};

/// Nothing unless the node is attention(), or that statement in a form that its kernel takes. The
/// scale of attention() is a quotient only as 1 / divisor, which isn't formed because it may overflow.
std::optional<AttentionForm> attention_in(const Tree& tree, const TreeNode& node);

/// Throws ShapeError unless the operands of attention() fit each other.
void check_attention(const Tree& tree, const TreeNode& node);

}  // namespace lacuna::detail
