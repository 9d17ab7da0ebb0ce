#include "solve/algebra.hpp"

#include "data/dense.hpp"
#include "lacuna/expr/payloads.hpp"
#include "plan/fused_reduction.hpp"

namespace lacuna::detail {
namespace {

Tree tree_of(const Value& value) {
  Tree tree;
  value.describe(tree);
  return tree;
}

Value pointwise(Op op, const Value& a, const Value& b) {
  return {op, is_array(a.kind()) ? a.kind() : b.kind(), {a, b}};
}

Value converted(const Value& value, DType dtype) {
  return promote(value.dtype(), dtype) == dtype ? value : Value(Op::cast, value.kind(), {value}, {}, dtype);
}

}  // namespace

Value::Value(double number)
    : kind_(Kind::number),
      dtype_(DType::f32),
      describe_([=](Tree& tree) { return tree.leaf(Kind::number, DType::f64, number); }) {}

Value::Value(const SparsePtr& matrix)
    : kind_(Kind::sparse),
      dtype_(matrix->dtype()),
      describe_([=](Tree& tree) { return tree.leaf(Kind::sparse, matrix->dtype(), matrix); }) {}

Value::Value(const OperatorPtr& matrix)
    : Value(Op::opaque, Kind::sparse, {}, std::make_shared<OperatorPtr>(matrix), matrix->dtype) {}

Value::Value(Kind kind, const DensePtr& state)
    : kind_(kind),
      dtype_(state->dtype),
      describe_([=](Tree& tree) { return tree.leaf(kind, state->dtype, state); }) {}

Value::Value(Op op, Kind kind, std::vector<Value> operands, std::shared_ptr<const void> payload,
             std::optional<DType> dtype)
    : kind_(kind), dtype_(dtype.value_or(DType::f32)) {
  for (const Value& operand : operands) dtype_ = dtype ? dtype_ : promote(dtype_, operand.dtype_);
  describe_ = [op, kind, type = dtype_, operands = std::move(operands),
               payload = std::move(payload)](Tree& tree) {
    std::vector<int> args;
    args.reserve(operands.size());
    for (const Value& operand : operands) args.push_back(operand.describe(tree));
    return tree.node(op, kind, type, args, payload.get());
  };
}

Value operator+(const Value& a, const Value& b) { return pointwise(Op::add, a, b); }
Value operator-(const Value& a, const Value& b) { return pointwise(Op::subtract, a, b); }
Value operator/(const Value& a, const Value& b) { return pointwise(Op::divide, a, b); }

/// Two vectors multiply element by element.
Value operator*(const Value& a, const Value& b) {
  return a.kind() == Kind::sparse && is_array(b.kind()) ? Value(Op::product, b.kind(), {a, b})
                                                        : pointwise(Op::multiply, a, b);
}

Value adjoint_of(const Value& matrix) {
  return {Op::conj, Kind::sparse, {Value(Op::transpose, Kind::sparse, {matrix})}};
}
Value abs_of(const Value& value) { return {Op::abs, value.kind(), {value}, {}, real_of(value.dtype())}; }
Value diagonal_of(const Value& matrix) { return {Op::diagonal, Kind::vector, {matrix}}; }
Value row_sums_of(const Value& matrix) { return {Op::row_sums, Kind::vector, {matrix}}; }
Value as_diagonal(const Value& vector) { return {Op::diagonal_matrix, Kind::sparse, {vector}}; }

Value lower_part(const Value& matrix, Index highest) {
  return {Op::band, Kind::sparse, {matrix}, std::make_shared<Band>(Band{.highest = highest})};
}
Value upper_part(const Value& matrix) {
  return {Op::band, Kind::sparse, {matrix}, std::make_shared<Band>(Band{.lowest = 0})};
}

SparsePtr formed(const Value& matrix, DType dtype) {
  SparsePtr result = sparse_shape(dtype, 0, 0);
  const Value typed = converted(matrix, dtype);
  evaluate(tree_of(typed), result);
  return result;
}

double reduced(ReduceOp op, const Value& value) {
  return read_element<double>(*reduce(tree_of(value), op, DType::f64), 0, 0);
}

bool is_hermitian(const SparsePtr& matrix) {
  // Assembly rounds the two triangles differently.
  const double tolerance = real_of(matrix->dtype()) == DType::f32 ? 1e-6 : 1e-14;
  return norm_of(Value(matrix) - adjoint_of(matrix)) <= tolerance * norm_of(matrix);
}

Column& Column::operator=(const Value& value) {
  const Value typed = value.kind() == Kind::number ? 0 * *this + value : converted(value, dtype());
  evaluate(tree_of(typed), state_);
  return *this;
}

void Column::assign_with_norm(const Value& value, const DensePtr& norm) {
  evaluate_and_reduce(tree_of(value), state_, ReduceOp::norm, {}, norm);
}

void Column::assign_with_dot(const Value& value, const Column& partner, const DensePtr& dot) {
  evaluate_and_reduce(tree_of(value), state_, ReduceOp::dot, partner.state_, dot);
}

void dot_into(const DensePtr& dot, const Column& a, const Column& b) { Column(b).assign_with_dot(b, a, dot); }
void norm_into(const DensePtr& norm, const Column& a) { Column(a).assign_with_norm(a, norm); }

}  // namespace lacuna::detail
