#include "dynamic/statements.hpp"

namespace lacuna::detail {
namespace {

AnyExpression converted(const AnyExpression& value, DType dtype) {
  // A reduction rounds its total to any type by itself.
  if (value.op() == Op::reduction && value.dtype() != dtype && is_complex(value.dtype()) == is_complex(dtype))
    return {Op::reduction, {value.operands().front()}, value.payload(), dtype};
  return promote(value.dtype(), dtype) == dtype ? value : cast(value, dtype);
}

}  // namespace

void assign_to(const DensePtr& destination, const AnyExpression& value) {
  evaluate(TreeOf(converted(value, destination->dtype)), destination);
}

void assign_to(const SparsePtr& destination, const AnyExpression& value) {
  const AnyExpression typed = converted(value, destination->dtype());
  refuse_at_run_time(check_assignment(
      {has_pattern(typed.kind()) ? typed.kind() : Kind::sparse, destination->dtype()}, typed.signature()));
  evaluate(TreeOf(typed), destination);
}

SparsePtr formed(const AnyExpression& matrix, DType dtype) {
  SparsePtr result = sparse_shape(dtype, 0, 0);
  assign_to(result, matrix);
  return result;
}

double reduced(ReduceOp op, const AnyExpression& value) {
  return read_element<double>(*reduce(TreeOf(value), op, DType::f64), 0, 0);
}

}  // namespace lacuna::detail
