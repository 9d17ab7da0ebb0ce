#pragma once

#include "derivative/pullback.hpp"

// For the rules that hand whole arrays to a kernel of their own.
namespace lacuna::detail::derivative {

/// A container as it is stored, or else the expression's value.
DenseState dense_state_of(const AnyExpression& matrix);

/// The gradient of a dense real node, in the type that it is stored in if it is.
AnyExpression stored_gradient(const AnyExpression& node, const Gradient& gradient);

/// Copies the matrix unless it has this type, and rows without gaps.
void give_whole_rows(DenseState& matrix, DType dtype);

/// Packed memory that a kernel fills with an operand's gradient, or with that of its values if it is sparse.
/// If it can be, it is the operand's own shadow, which saves a copy.
class GradientMemory {
 public:
  GradientMemory(Pullback& pull, const AnyExpression& operand, DType dtype);

  const DenseState& state() const { return *memory_; }

  /// Call it once the memory is filled.
  void pass_on(Pullback& pull) const;

 private:
  AnyExpression operand_;
  DensePtr memory_;
  bool is_shadow_ = false;
};

}  // namespace lacuna::detail::derivative
