// Lowers statements with a dense result to sums and maps.
#include "core/message.hpp"
#include "lacuna/expr/node.hpp"
#include "plan/lowering.hpp"
#include "plan/names.hpp"
#include "portable/dense_moves.hpp"

namespace lacuna::detail {
namespace {

bool has_coefficient(const Tree& tree, const TreeNode& node) {
  return (node.op == Op::multiply && !is_array(tree.arg(node, 0).kind)) ||
         ((node.op == Op::multiply || node.op == Op::divide) && !is_array(tree.arg(node, 1).kind));
}

/// Whether the node's value is an operand as it is stored, so that using it costs nothing.
bool is_stored(const Tree& tree, const TreeNode& node) {
  return node.op == Op::leaf ||
         ((node.op == Op::transpose || node.op == Op::conj) && is_stored(tree, tree.arg(node, 0)));
}

/// Whether the node takes a Map of its own, rather than being part of a Sum.
bool is_map(const Tree& tree, const TreeNode& node) {
  if (!is_elementwise(node.op) || node.kind == Kind::sparse) return false;
  if (node.op == Op::cast && node.dtype == tree.arg(node, 0).dtype) return false;
  // A division that stands alone is a true one; inside a sum it becomes a coefficient.
  if (node.op == Op::divide)
    return !has_coefficient(tree, node) || node.kind == Kind::scalar ||
           (is_stored(tree, tree.arg(node, 0)) && tree.arg(node, 0).kind != Kind::sparse);
  return node.op > Op::conj || node.kind == Kind::scalar;
}

}  // namespace

void Lowering::dense_into(const TreeNode& node, Output output) {
  if (output.array->dtype != node.dtype) {
    program_.emplace_back(Map{std::move(output), Op::cast, {{dense_value(node)}}});
  } else if (is_map(tree_, node)) {
    map_into(node, std::move(output));
  } else if (!computes_directly(node, output)) {
    Sum sum{std::move(output)};
    collect(node, {node.dtype}, sum.terms, &sum);
    program_.emplace_back(std::move(sum));
  }
}

/// Nodes with a routine of their own, which can store but not reduce.
bool Lowering::computes_directly(const TreeNode& node, const Output& output) {
  if (!output.stores() || node.kind == Kind::sparse) return false;
  if (node.op == Op::select) {
    select_into(node, output.array, dense_value(arg(node, 0)));
  } else if (node.op == Op::solve) {
    solve_into(node, output.array);
  } else if (node.op == Op::diagonal_blocks && !output.array->buffer) {
    diagonal_blocks_into(node, output.array);
  } else if (node.op >= Op::diagonal && node.op <= Op::block_matrix && !output.array->buffer) {
    structure_into(node, output.array);
  } else {
    return false;
  }
  return true;
}

DenseRef Lowering::dense_value(const TreeNode& node) {
  if (node.op == Op::leaf && node.kind == Kind::blocks)
    return block_values(leaf_state<BlocksState>(node), block_layout_);
  if (node.op == Op::leaf && node.kind != Kind::sparse) return {leaf_state<DenseState>(node)};
  if (node.op == Op::solve_system) return solved_system(node);
  if (node.op == Op::transpose) return dense_value(arg(node, 0)) ^ transposing;
  if (node.op == Op::conj) return dense_value(arg(node, 0)) ^ conjugating;
  const DensePtr value = temporary(node.dtype, node.rows, node.cols);
  dense_into(node, {value});
  return {value};
}

DenseRef Lowering::as_type(DenseRef ref, DType dtype) {
  if (ref.state->dtype == dtype) return ref;
  const DensePtr converted = dense_shape(dtype, ref.state->rows, ref.state->cols, ref.state->layout);
  program_.emplace_back(Map{{converted}, Op::cast, {{{ref.state}}}});
  return {converted, ref.flags};
}

DenseRef Lowering::without_conjugate(DenseRef ref) {
  if (!is_conjugated(ref)) return {ref.state, {ref.flags.transposed, false}};
  return value_of({{}, only(ref)}, ref.state->dtype, ref.rows(), ref.cols());
}

DenseRef Lowering::value_of(Sum sum, DType dtype, Index rows, Index cols) {
  DensePtr value = temporary(dtype, rows, cols);
  sum.output = {value};
  program_.emplace_back(std::move(sum));
  return {std::move(value)};
}

MapOperand Lowering::coefficient_operand(const TreeNode& node) {
  return node.kind == Kind::number ? MapOperand{{}, node.number} : MapOperand{dense_value(node), {}, true};
}

void Lowering::map_into(const TreeNode& node, Output output) {
  Map map{std::move(output), node.op, {}, node.op == Op::functor ? leaf_state<CompiledMap>(node) : nullptr};
  for (int k = 0; k < node.arg_count; ++k) {
    const TreeNode& operand = arg(node, k);
    if (!is_array(operand.kind)) {
      map.operands.push_back(coefficient_operand(operand));
    } else if (map.compiled && k == map.compiled->product_input) {
      Sum sum;
      collect(operand, {operand.dtype}, sum.terms, nullptr);
      const bool fuses = sum.terms.products.size() == 1 && sum.terms.addends.empty() &&
                         sum.terms.products[0].is_spmv() &&
                         sum.terms.products[0].facts.dtype == map.compiled->matrix_type;
      if (fuses) map.product = std::move(sum.terms.products[0]);
      map.operands.push_back({fuses ? DenseRef{} : value_of(std::move(sum), operand.dtype, operand.rows, 1)});
    } else {
      map.operands.push_back({dense_value(operand)});
    }
  }
  program_.emplace_back(std::move(map));
}

const TreeNode* wrapped_operand(const Tree& tree, const TreeNode& node) {
  if (!is_array(node.kind) || node.arg_count == 0) return nullptr;
  const TreeNode& first = tree.arg(node, 0);
  if (has_coefficient(tree, node)) return is_array(first.kind) ? &first : &tree.arg(node, 1);
  const bool wraps = node.op == Op::transpose || node.op == Op::conj || node.op == Op::negate ||
                     (node.op == Op::cast && node.dtype == first.dtype);
  return wraps ? &first : nullptr;
}

const TreeNode& Lowering::unwrap(const TreeNode& node, Wanted& wanted) {
  const TreeNode* operand = wrapped_operand(tree_, node);
  if (operand == nullptr) return node;
  if (node.arg_count == 2) weigh(wanted, arg(node, operand == &arg(node, 0) ? 1 : 0), node.op == Op::divide);
  if (node.op == Op::negate) wanted.weight.host = -wanted.weight.host;
  wanted.flags = wanted.flags ^ Flags { node.op == Op::transpose, node.op == Op::conj };
  return unwrap(*operand, wanted);
}

void Lowering::weigh(Wanted& wanted, const TreeNode& coefficient, bool divides) {
  Weight& weight = wanted.weight;
  if (coefficient.kind == Kind::number) {
    const auto number = convert<Complex<double>>(wanted.flags.conjugated ? std::conj(coefficient.number)
                                                                         : coefficient.number);
    const auto host = convert<Complex<double>>(weight.host);
    // Real numbers stay real, even when infinite.
    const bool real = host.im == 0 && number.im == 0;
    weight.host = real ? (divides ? host.re / number.re : host.re * number.re)
                       : convert<std::complex<double>>(divides ? host / number : scaled(host, number));
    return;
  }
  const DenseRef given = dense_value(coefficient) ^ Flags { false, wanted.flags.conjugated };
  DensePtr scalar = without_conjugate(as_type(given, matrix_type_for(coefficient.dtype, wanted.dtype))).state;
  if (weight.scalar) {
    const DensePtr merged = temporary(promote(scalar->dtype, weight.scalar->dtype), 1, 1);
    program_.emplace_back(Map{
        {merged}, divides == weight.divides ? Op::multiply : Op::divide, {{{weight.scalar}}, {{scalar}}}});
    weight.scalar = merged;
  } else {
    weight = {weight.host, std::move(scalar), divides};
  }
}

void Lowering::collect(const TreeNode& wrapped, Wanted wanted, Terms& terms, Sum* may_scale) {
  const TreeNode& node = unwrap(wrapped, wanted);
  if (wanted.weight.is_zero()) return;
  if (!is_array(node.kind) && node.op == Op::leaf) {
    weigh(wanted, node, false);
    terms.addends.push_back({wanted.weight, {}});
  } else if (is_sum(node)) {
    for (const int k : {0, 1}) collect(arg(node, k), for_operand(node, k, wanted), terms, may_scale);
  } else if (node.kind == Kind::sparse) {
    const SparseAddend addend = weighted_sparse(node, wanted);
    if (!addend.weight.is_zero()) terms.sparse.push_back(addend);
  } else if (node.op == Op::product || node.op == Op::row_sums) {
    collect_product(node, wanted, terms);
  } else if (node.op == Op::multiply && may_scale != nullptr && !may_scale->scale) {
    collect_hadamard(node, wanted, *may_scale);
  } else {
    terms.addends.push_back({wanted.weight, as_type(dense_value(node) ^ wanted.flags, wanted.dtype)});
  }
}

void Lowering::collect_hadamard(const TreeNode& node, const Wanted& wanted, Sum& sum) {
  const int scale_number = is_stored(tree_, arg(node, 1)) && !is_stored(tree_, arg(node, 0)) ? 1 : 0;
  Wanted scale = wanted;
  const TreeNode& scale_node = unwrap(arg(node, scale_number), scale);
  if (scale.weight.is_zero()) return;
  sum.scale = Addend{scale.weight, as_type(dense_value(scale_node) ^ scale.flags, wanted.dtype)};
  collect(arg(node, 1 - scale_number), {wanted.dtype, {}, wanted.flags}, sum.scaled, nullptr);
  if (sum.scaled.products.size() > 1 || !sum.scaled.sparse.empty() ||
      sum.scaled.addends.size() >= LinearTerms::capacity) {
    const DenseRef& shape = sum.scale->source;
    sum.scaled = only(value_of({{}, std::move(sum.scaled)}, wanted.dtype, shape.rows(), shape.cols()));
  }
}

void Lowering::reduce_into(const TreeNode& node, ReduceOp op, DensePtr scalar) {
  if ((op == ReduceOp::max || op == ReduceOp::min) && node.rows * node.cols == 0)
    fail<ShapeError>(name_of(op), ": the operand has no elements");
  if (node.kind == Kind::sparse) {
    const SparseRef matrix = sparse_value(node);
    const DensePtr& values = matrix.state->values;
    program_.emplace_back(Sum{{values, op, std::move(scalar), {}, matrix.state},
                              only({values, {false, matrix.flags.conjugated}})});
    return;
  }
  Output output{temporary(node.dtype, node.rows, node.cols), op, std::move(scalar)};
  if (op != ReduceOp::dot) return dense_into(node, std::move(output));
  // The operand that has to be computed is the one to fuse with.
  const bool reversed = is_stored(tree_, arg(node, 1)) && !is_stored(tree_, arg(node, 0));
  output.reduce = reversed ? ReduceOp::dot_reversed : ReduceOp::dot;
  output.partner = as_type(dense_value(arg(node, reversed ? 1 : 0)), node.dtype);
  dense_into(arg(node, reversed ? 0 : 1), std::move(output));
}

}  // namespace lacuna::detail
