#include "derivative/pullback.hpp"

#include "base/message.hpp"
#include "derivative/functions.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

/// A sparse matrix stood for itself in each member.
AnyExpression sum_over_members(const AnyExpression& members) {
  const AnyExpression all = stored(members);
  const Entries single(std::get<SparsePtr>(all.payload())->pattern, std::nullopt);
  return single.matrix_with(row_sums(transpose(Entries(all).values_of(all))));
}

/// Whether it is linear in its arrays, with the same coefficient for each element.
bool only_scales(const AnyExpression& node) {
  const auto operands = node.operands();
  if (node.op() == Op::multiply) return !is_array(operands[0].kind()) || !is_array(operands[1].kind());
  return node.op() == Op::divide ? !is_array(operands[1].kind())
                                 : is_linear(node.op()) || node.op() == Op::cast;
}

/// The gradient keeps its form, so a matrix that wasn't formed isn't now.
void pull_scaling(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const auto operands = node.operands();
  std::vector<AnyExpression> coefficients;
  for (const AnyExpression& operand : operands)
    coefficients.push_back(is_array(operand.kind()) ? 1.0 : pull.value_of(operand));
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (!pull.depends(operands[k])) continue;
    if (is_array(operands[k].kind())) {
      Gradient own = gradient;
      own.left = operand_gradients(node.op(), coefficients, gradient.left)[k];
      if (own.right && node.op() == Op::conj) own.right = conj(*own.right);
      pull(operands[k], own);
      continue;
    }
    const AnyExpression& array = operands[1 - k];
    const bool is_factor = node.op() == Op::multiply || node.op() == Op::divide;
    const AnyExpression sum = total(!is_factor       ? gradient.whole()
                                    : gradient.right ? hadamard(gradient.left, conj(array) * *gradient.right)
                                                     : hadamard(conj(array), gradient.left));
    pull(operands[k], operand_gradients(node.op(), coefficients, sum)[k]);
  }
}

}  // namespace

void refuse(const std::string& why) { fail<Error>("gradient: ", why); }

Pullback::Pullback(Shadows& given)
    : shadows(given),
      depends([](const AnyExpression& container) { return place_of(container).region != nullptr; }),
      values_([](const AnyExpression& node) -> std::optional<AnyExpression> {
        const Op op = node.op();
        if (is_elementwise(op) || op == Op::transpose || op == Op::repeat_rows) return std::nullopt;
        return stored(node);
      }) {}

void Pullback::operator()(const AnyExpression& node, Gradient gradient) {
  if (!depends(node) || node.rows() * node.cols() == 0) return;
  if (gradient.left.kind() == Kind::sparse_blocks && node.kind() == Kind::sparse)
    gradient = sum_over_members(gradient.left);
  if (node.kind() == Kind::vector || node.kind() == Kind::scalar) gradient = gradient.dense_for(node);
  switch (node.op()) {
    case Op::leaf:
      if (!has_pattern(node.kind())) return shadows.add(node, gradient.dense_for(node));
      return shadows.add(node,
                         fitted({Op::flatten, {Entries(node).values_of(gradient.whole())}}, node.dtype()));
    case Op::product:
      return pull_product(*this, node, gradient);
    case Op::kron:
      return pull_kron(*this, node, gradient);
    case Op::row_softmax:
      return pull_softmax(*this, node, gradient);
    case Op::attention:
      return pull_attention(*this, node, gradient);
    case Op::reduction:
      return pull_reduction(*this, node, stored(gradient.left));
    case Op::row_reduction:
      return pull_row_reduction(*this, node, gradient.left);
    case Op::linear_operator:
      return pull_operator(*this, node, gradient);
    case Op::semiring_product:
      refuse("a product in a semiring has no derivative; hide it with constant()");
    case Op::functor:
      refuse(
          "the functor in elementwise() has no derivative; use the built-in functions, hide its operands "
          "with "
          "constant(), or in a .cu file give it a statement of its own");
    default:
      return is_elementwise(node.op()) ? pull_function(*this, node, gradient)
                                       : pull_structure(*this, node, gradient);
  }
}

AnyExpression formed_for(const AnyExpression& node, const Gradient& gradient) {
  if (!has_pattern(node.kind())) return gradient.dense_for(node);
  const Entries entries(node);
  return entries.matrix_with(entries.values_of(gradient.whole()));
}

void pull_function(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const bool is_sparse = has_pattern(node.kind());
  if (only_scales(node) && (is_sparse || gradient.right || has_pattern(gradient.left.kind())))
    return pull_scaling(pull, node, gradient);
  const auto operands = node.operands();
  const std::optional<Entries> entries = is_sparse ? std::optional(Entries(node)) : std::nullopt;
  AnyExpression own =
      entries ? fitted(entries->values_of(gradient.whole()), node.dtype()) : gradient.dense_for(node);
  if (std::ranges::count_if(operands, std::ref(pull.depends)) > 1) own = stored(own);
  std::vector<AnyExpression> values;
  for (const AnyExpression& operand : operands) {
    const bool is_read =
        !is_array(operand.kind()) || reads_operand(node, static_cast<int>(values.size()), pull.depends);
    const AnyExpression value = !is_read                              ? 1.0
                                : entries && is_array(operand.kind()) ? entries->values_of(operand)
                                                                      : pull.value_of(operand);
    // The logarithm of a negative base needs the result's type.
    values.push_back(node.op() == Op::pow && value.kind() != Kind::number ? cast(value, node.dtype())
                                                                          : value);
  }
  const std::vector<AnyExpression> parts = operand_gradients(node.op(), values, own);
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (parts[k].kind() == Kind::number || !pull.depends(operands[k])) continue;
    // A branch that where() didn't take may have no finite slope.
    const bool can_overflow = !only_scales(node) && node.op() != Op::where;
    const AnyExpression part = can_overflow ? where(own || isfinite(parts[k]), parts[k], 0) : parts[k];
    pull(operands[k], entries && is_array(operands[k].kind()) ? entries->matrix_with(part) : part);
  }
}

}  // namespace lacuna::detail::derivative
