#include "derivative/stored_operands.hpp"

namespace lacuna::detail::derivative {

DenseState dense_state_of(const AnyExpression& matrix) {
  if (matrix.op() == Op::transpose) return transposed(dense_state_of(matrix.operands().front()));
  return *values_in(stored(matrix));
}

AnyExpression stored_gradient(const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& given = gradient.left;
  const bool is_real_array =
      given.op() == Op::leaf && given.kind() == Kind::matrix && !gradient.right && !is_complex(given.dtype());
  return is_real_array ? given : stored(gradient.dense_for(node));
}

void give_whole_rows(DenseState& matrix, DType dtype) {
  if (matrix.dtype == dtype && (matrix.col_stride == 1 || matrix.cols <= 1)) return;
  const DensePtr copy = dense_shape(dtype, matrix.rows, matrix.cols);
  assign_to(copy, AnyExpression(Kind::matrix, std::make_shared<DenseState>(matrix)));
  matrix = *copy;
}

GradientMemory::GradientMemory(Pullback& pull, const AnyExpression& operand, DType dtype)
    : operand_(operand) {
  if (is_container(operand) && pull.depends(operand) && operand.dtype() == dtype)
    memory_ = pull.shadows.to_be_filled(operand);
  is_shadow_ = memory_ != nullptr;
  if (is_shadow_) return;
  const Extents extents =
      operand.kind() == Kind::sparse ? Extents{Entries(operand).count(), 1} : operand.extents();
  memory_ = dense_allocated(current_device(), dtype, extents.rows, extents.cols, Layout::row_major);
}

void GradientMemory::pass_on(Pullback& pull) const {
  if (is_shadow_) return;
  const AnyExpression found(Kind::matrix, memory_);
  pull(operand_, operand_.kind() == Kind::sparse ? Entries(operand_).matrix_with(found) : found);
}

}  // namespace lacuna::detail::derivative
