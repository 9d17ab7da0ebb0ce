#include "dynamic/any_expression.hpp"

namespace lacuna::detail {
namespace {

AnyExpression converted(const AnyExpression& value, DType dtype) {
  return promote(value.dtype(), dtype) == dtype ? value : AnyExpression(Op::cast, {value}, {}, dtype);
}

}  // namespace

struct AnyExpression::AnyNode {
  Op op;
  Signature signature;
  Payload payload;
  std::vector<AnyExpression> operands = {};
};

AnyExpression::AnyExpression(std::complex<double> number)
    : node_(std::make_shared<AnyNode>(
          AnyNode{Op::leaf, {Kind::number, number_type(number.imag() != 0)}, number})) {}

AnyExpression::AnyExpression(const SparsePtr& matrix)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {Kind::sparse, matrix->dtype()}, matrix})) {}

AnyExpression::AnyExpression(const BlocksPtr& blocks)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {Kind::blocks, blocks->values->dtype}, blocks})) {}

AnyExpression::AnyExpression(const OperatorPtr& matrix)
    : AnyExpression(Op::linear_operator, {}, matrix, matrix->dtype) {}

AnyExpression::AnyExpression(Kind kind, const DensePtr& state)
    : node_(std::make_shared<AnyNode>(AnyNode{Op::leaf, {kind, state->dtype}, state})) {}

AnyExpression::AnyExpression(Op op, std::vector<AnyExpression> operands, Payload payload, DType given) {
  std::vector<Signature> signatures;
  signatures.reserve(operands.size());
  for (const AnyExpression& operand : operands) signatures.push_back(operand.signature());
  const Typing typing = infer(op, signatures, given);
  refuse_at_run_time(typing.misuse);
  node_ = std::make_shared<AnyNode>(
      AnyNode{op, {typing.kind, typing.dtype}, std::move(payload), std::move(operands)});
}

Signature AnyExpression::signature() const { return node_->signature; }

int AnyExpression::describe(Tree& tree) const {
  const auto [kind, dtype] = node_->signature;
  const Payload& payload = node_->payload;
  if (node_->op == Op::leaf) {
    return kind == Kind::number   ? tree.leaf(kind, dtype, std::get<std::complex<double>>(payload))
           : kind == Kind::sparse ? tree.leaf(kind, dtype, std::get<SparsePtr>(payload))
           : kind == Kind::blocks ? tree.leaf(kind, dtype, std::get<BlocksPtr>(payload))
                                  : tree.leaf(kind, dtype, std::get<DensePtr>(payload));
  }
  Arena<8 * sizeof(int)> arena;
  std::pmr::vector<int> args(arena.get());
  args.reserve(node_->operands.size());
  for (const AnyExpression& operand : node_->operands) args.push_back(operand.describe(tree));
  return tree.node(node_->op, kind, dtype, args, payload);
}

AnyExpression operator+(const AnyExpression& a, const AnyExpression& b) { return {Op::add, {a, b}}; }
AnyExpression operator-(const AnyExpression& a, const AnyExpression& b) { return {Op::subtract, {a, b}}; }
AnyExpression operator/(const AnyExpression& a, const AnyExpression& b) { return {Op::divide, {a, b}}; }

AnyExpression operator*(const AnyExpression& a, const AnyExpression& b) {
  return {is_array(a.kind()) && is_array(b.kind()) ? Op::product : Op::multiply, {a, b}};
}

AnyExpression hadamard_of(const AnyExpression& a, const AnyExpression& b) { return {Op::multiply, {a, b}}; }
AnyExpression adjoint_of(const AnyExpression& matrix) {
  return {Op::conj, {AnyExpression(Op::transpose, {matrix})}};
}
AnyExpression abs_of(const AnyExpression& value) { return {Op::abs, {value}}; }
AnyExpression diagonal_of(const AnyExpression& matrix) { return {Op::diagonal, {matrix}}; }
AnyExpression row_sums_of(const AnyExpression& matrix) { return {Op::row_sums, {matrix}}; }
AnyExpression as_diagonal(const AnyExpression& vector) { return {Op::diagonal_matrix, {vector}}; }
AnyExpression lower_part(const AnyExpression& matrix, Index highest) {
  return {Op::band, {matrix}, Band{.highest = highest}};
}
AnyExpression upper_part(const AnyExpression& matrix) { return {Op::band, {matrix}, Band{.lowest = 0}}; }

void assign_to(const DensePtr& destination, const AnyExpression& value) {
  evaluate(TreeOf(converted(value, destination->dtype)), destination);
}

void assign_to(const SparsePtr& destination, const AnyExpression& value) {
  const AnyExpression typed = converted(value, destination->dtype());
  refuse_at_run_time(check_assignment({Kind::sparse, destination->dtype()}, typed.signature()));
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

AnyVector& AnyVector::operator=(const AnyExpression& value) {
  assign_to(state_, value.kind() == Kind::number ? 0 * *this + value : value);
  return *this;
}

}  // namespace lacuna::detail
