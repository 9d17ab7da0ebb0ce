#include "derivative/dependence.hpp"

#include "derivative/functions.hpp"
#include "derivative/kept_operator.hpp"

namespace lacuna::detail::derivative {
namespace {

bool passes_gradient(const AnyExpression& node, std::size_t operand) {
  if (const auto* reduction = std::get_if<RowReduction>(&node.payload()))
    return reduction->gives_extreme() || reduction->of == RowReduction::Of::norm;
  if (node.op() == Op::with_values || node.op() == Op::where) return operand > 0;
  return !is_flat(node.op());
}

}  // namespace

bool Dependence::operator()(const AnyExpression& node) {
  if (node.op() == Op::leaf) return is_container(node) && of_container_(node);
  if (const auto known = known_.find(node.identity()); known != known_.end()) return known->second.second;
  bool depends = false;
  if (const auto* given = std::get_if<OperatorPtr>(&node.payload())) {
    const std::shared_ptr<const Origin> origin = origin_of(*given);
    depends = hides_operand(**given) || (origin && (*this)(origin->matrix));
  }
  // Every operand is visited, so that each counts as read.
  for (std::size_t k = 0; k < node.operands().size(); ++k)
    depends = ((*this)(node.operands()[k]) && passes_gradient(node, k)) || depends;
  known_.try_emplace(node.identity(), node, depends);
  return depends;
}

bool reads_operand(const AnyExpression& node, int number, Dependence& depends) {
  const auto operands = node.operands();
  switch (node.op()) {
    case Op::multiply:
      // A sparse result's pattern may depend on both.
      return depends(operands[1 - number]) ||
             (has_pattern(node.kind()) && is_array(operands[0].kind()) && is_array(operands[1].kind()));
    case Op::product:
      return depends(operands[1 - number]);
    case Op::divide:
      return number == 1 || depends(operands[1]) ||
             (has_pattern(node.kind()) && is_array(operands[1].kind()));
    case Op::reduction: {
      const auto which = std::get<ReduceOp>(node.payload());
      return which != ReduceOp::dot && (which != ReduceOp::sum || operands[0].kind() == Kind::sparse_blocks);
    }
    case Op::with_values:
      return number == 0 && operands[0].op() != Op::leaf;
    case Op::block_diagonal:
      return operands[0].kind() == Kind::sparse_blocks && operands[0].op() != Op::leaf;
    case Op::select:
    case Op::band:
    case Op::reshape:
    case Op::real:
    case Op::imag:
      return has_pattern(node.kind());
    case Op::add:
    case Op::subtract:
    case Op::negate:
    case Op::conj:
    case Op::cast:
    case Op::transpose:
    case Op::row_sums:
    case Op::join_diagonal:
    case Op::concat:
    case Op::block_matrix:
    case Op::diagonal:
    case Op::diagonal_matrix:
    case Op::diagonal_blocks:
    case Op::assemble:
    case Op::flatten:
    case Op::repeat_rows:
    case Op::cumsum:
      return false;
    default:
      return true;
  }
}

}  // namespace lacuna::detail::derivative
