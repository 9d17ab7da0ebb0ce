// Lowers statements with a dense result to sums and maps.
#include "base/message.hpp"
#include "lower/rules.hpp"

namespace lacuna::detail {
namespace {

bool is_one_of(const TreeNode& node, std::initializer_list<Op> ops) {
  return std::ranges::find(ops, node.op) != ops.end();
}

/// Whether the node takes a Map of its own, rather than being part of a Sum.
bool is_map(const Tree& tree, const TreeNode& node) {
  if (!is_elementwise(node.op) || node.kind == Kind::sparse) return false;
  if (node.op == Op::cast && node.dtype == tree.arg(node, 0).dtype) return false;
  return !is_linear(node.op) || node.op == Op::divide;
}

/// Nodes with a routine of their own, which can store but not reduce.
bool computes_directly(ProgramBuilder& builder, const TreeNode& node, const Output& output) {
  if (!output.stores() || node.kind == Kind::sparse) return false;
  if (node.op == Op::select) {
    select_into(builder, node, output.array);
  } else if (node.op == Op::row_reduction) {
    row_reduction_into(builder, node, output.array);
  } else if (node.op == Op::row_softmax) {
    dense_softmax_into(builder, node, output.array);
  } else if (node.op == Op::semiring_product) {
    semiring_product_into(builder, node, output.array);
  } else if (is_one_of(node, {Op::sort, Op::cumsum, Op::generated_vector, Op::generated_matrix})) {
    sequence_into(builder, node, output.array);
  } else if (node.op == Op::diagonal && product_diagonal_into(builder, node, output.array)) {
    return true;
  } else if (node.op == Op::solve) {
    solve_into(builder, node, output.array);
  } else if (node.op == Op::diagonal_blocks && !output.array->has_memory) {
    diagonal_blocks_into(builder, node, output.array);
  } else if (is_one_of(node, {Op::diagonal, Op::diagonal_matrix, Op::band, Op::kron, Op::concat,
                              Op::block_matrix}) &&
             !output.array->has_memory) {
    structure_into(builder, node, output.array);
  } else {
    return false;
  }
  return true;
}

/// Whether the node is a sum, or scales one. Such a node can be flattened only at the start of a sum:
/// anywhere else its terms would be added in another order than the brackets say.
bool is_several_terms(const TreeNode& node, const Modifiers& wanted) {
  return is_array(node.kind) && has_precision_of(node, wanted) &&
         (is_sum(node) || (node.op == Op::multiply && node.kind != Kind::sparse));
}

bool is_better_first(const Tree& tree, const TreeNode& node, const Modifiers& wanted, int factors = 0) {
  const TreeNode* operand = wrapped_operand(tree, node);
  if (operand == nullptr || (node.arg_count == 2 && (factors > 0 || node.op == Op::divide)))
    return is_several_terms(node, wanted);
  return is_better_first(tree, *operand, wanted, factors + node.arg_count - 1);
}

/// Adds the node as one term.
void append(ProgramBuilder& builder, const TreeNode& wrapped, Modifiers wanted, Terms& terms) {
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  if (wanted.weight.has_plain_zero() && is_destination(builder, node, wanted.flags)) return;
  if (!is_array(node.kind)) {
    weigh(builder, wanted, node);
    terms.emplace_back(Addend{wanted.weight, {}});
  } else if (node.kind == Kind::sparse) {
    terms.emplace_back(weighted_sparse(builder, node, wanted));
  } else if ((node.op == Op::product && !stands_alone(builder, node)) || node.op == Op::row_sums) {
    collect_product(builder, node, wanted, terms);
  } else {
    terms.emplace_back(
        Addend{wanted.weight, as_type(builder, dense_value(builder, node) ^ wanted.flags, wanted.dtype)});
  }
}

/// Starts an empty list of terms with the node.
void start(ProgramBuilder& builder, const TreeNode& wrapped, Modifiers wanted, Terms& terms) {
  const Tree& tree = builder.tree();
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  if (!is_several_terms(node, wanted)) return append(builder, node, wanted, terms);
  const Modifiers unweighted{wanted.dtype, {}, wanted.flags};
  if (node.op == Op::multiply && !has_coefficient(tree, node)) {
    const int scale = is_stored(tree, tree.arg(node, 1)) && !is_stored(tree, tree.arg(node, 0)) ? 1 : 0;
    const DenseRef source =
        as_type(builder, dense_value(builder, tree.arg(node, scale)) ^ wanted.flags, wanted.dtype);
    start(builder, tree.arg(node, 1 - scale), unweighted, terms);
    terms.emplace_back(Scaling{{wanted.weight, source}});
  } else if (wanted.weight.has_factor()) {
    start(builder, node, unweighted, terms);
    terms.emplace_back(Scaling{{wanted.weight, {}}});
  } else {
    const int first =
        is_better_first(tree, tree.arg(node, 1), wanted) && !is_better_first(tree, tree.arg(node, 0), wanted)
            ? 1
            : 0;
    start(builder, tree.arg(node, first), for_operand(node, first, wanted), terms);
    (terms.empty() ? start : append)(builder, tree.arg(node, 1 - first), for_operand(node, 1 - first, wanted),
                                     terms);
  }
}

/// Whether the sum is more than one kernel's work, with what has been emitted since the program had `before`
/// operations. Steps on Scalars don't count.
bool takes_several_passes(const ProgramBuilder& builder, std::size_t before, const Terms& terms) {
  const auto is_on_arrays = [](const Operation& operation) {
    const auto* map = std::get_if<Map>(&operation);
    return map == nullptr || map->output.array->rows * map->output.array->cols != 1;
  };
  const auto scalings =
      std::ranges::count_if(terms, [](const SumTerm& term) { return std::holds_alternative<Scaling>(term); });
  return std::ranges::any_of(builder.operations().subspan(before), is_on_arrays) || scalings > 1 ||
         std::ssize(terms) - scalings > LinearTerms::capacity;
}

void sum_into(ProgramBuilder& builder, const TreeNode& node, Output output) {
  const std::size_t before = builder.operations().size();
  Terms terms = terms_of(builder, node);
  if (is_formula(builder.tree(), node) && is_pointwise_on_operands(builder.tree(), node) &&
      builder.can_take_back(before) && takes_several_passes(builder, before, terms)) {
    builder.take_back(before);
    return formula_into(builder, node, std::move(output));
  }
  builder.emit(Sum{std::move(output), std::move(terms)});
}

}  // namespace

bool is_stored(const Tree& tree, const TreeNode& node) {
  return node.op == Op::leaf ||
         ((node.op == Op::transpose || node.op == Op::conj) && is_stored(tree, tree.arg(node, 0)));
}

Terms terms_of(ProgramBuilder& builder, const TreeNode& node) {
  Terms terms;
  start(builder, node, {node.dtype}, terms);
  return terms;
}

void dense_into(ProgramBuilder& builder, const TreeNode& given, Output output) {
  const Tree& tree = builder.tree();
  const TreeNode& node = before_rounding_to(tree, given, output.array->dtype);
  if (output.stores() &&
      (attention_into(builder, node, output.array) || half_product_into(builder, node, output.array)))
    return;
  const bool widens = output.array->dtype != node.dtype;
  if (is_half(storage_of(builder, node))) {
    builder.emit(Map{std::move(output), Op::cast, {{as_stored(builder, node)}}});
  } else if (node.op == Op::select && node.kind != Kind::sparse && is_half(output.array->dtype)) {
    select_into(builder, node, output.array);
  } else if (node.kind == Kind::scalar ? is_formula(tree, node)
             : widens                  ? is_formula(tree, node) && is_pointwise_on_operands(tree, node)
                                       : has_nonlinear_top(tree, node)) {
    formula_into(builder, node, std::move(output));
  } else if (can_feed_a_formula(node) && (widens || !output.stores())) {
    computed_into(builder, node, std::move(output));
  } else if (widens) {
    builder.emit(Map{std::move(output), Op::cast, {{dense_value(builder, node)}}});
  } else if (node.op == Op::reduction) {
    reduce_into(builder, builder.arg(node, 0), node.held<ReduceOp>(), output.array);
  } else if (is_map(tree, node)) {
    function_into(builder, node, std::move(output));
  } else if (!computes_directly(builder, node, output)) {
    sum_into(builder, node, std::move(output));
  }
}

DenseRef dense_value(ProgramBuilder& builder, const TreeNode& node) {
  if (node.op == Op::leaf && node.kind != Kind::sparse)
    return as_type(builder, as_stored(builder, node), node.dtype);
  if (node.op == Op::solve_system) return solved_system(builder, node);
  if (is_one_of(node, {Op::reshape, Op::flatten, Op::repeat_rows}) && node.kind != Kind::sparse)
    return rearranged(builder, node, dense_value(builder, builder.arg(node, 0)));
  if (node.op == Op::transpose) return dense_value(builder, builder.arg(node, 0)) ^ transposing;
  if (node.op == Op::conj) return dense_value(builder, builder.arg(node, 0)) ^ conjugating;
  const DenseSlotPtr value = stored_value(builder, node);
  // A formula that is cut in parts may leave uses in each.
  if (node.kind < Kind::sparse && is_shared(builder.tree(), node)) builder.share(node, value);
  return {value};
}

DenseSlotPtr stored_value(ProgramBuilder& builder, const TreeNode& node) {
  DenseSlotPtr value = builder.temporary(node.dtype, node.rows, node.cols);
  dense_into(builder, node, {value});
  return value;
}

DenseRef as_type(ProgramBuilder& builder, DenseRef ref, DType dtype) {
  if (ref.slot->dtype == dtype) return ref;
  const DenseSlotPtr converted = builder.temporary(dtype, ref.slot->rows, ref.slot->cols, ref.slot->layout);
  builder.emit(Map{{converted}, Op::cast, {{{ref.slot}}}});
  return {converted, ref.flags};
}

DenseRef without_conjugate(ProgramBuilder& builder, DenseRef ref) {
  if (!is_conjugated(ref)) return {ref.slot, {ref.flags.transposed, false}};
  return value_of(builder, {{}, only(ref)}, ref.slot->dtype, ref.rows(), ref.cols());
}

DenseRef value_of(ProgramBuilder& builder, Sum sum, DType dtype, Index rows, Index cols) {
  DenseSlotPtr value = builder.temporary(dtype, rows, cols);
  sum.output = {value};
  builder.emit(std::move(sum));
  return {std::move(value)};
}

MapOperand coefficient_operand(ProgramBuilder& builder, const TreeNode& node) {
  return node.kind == Kind::number ? MapOperand{{}, builder.number_of(node)}
                                   : MapOperand{dense_value(builder, node), -1, true};
}

Map map_of(ProgramBuilder& builder, const TreeNode& node, Output output) {
  if (node.op != Op::functor) return {std::move(output), node.op};
  return {
      std::move(output), node.op, {}, builder.number_of(node), node.held<CompiledMapPtr>()->product_input};
}

void reduce_into(ProgramBuilder& builder, const TreeNode& node, ReduceOp op, DenseSlotPtr scalar) {
  if ((op == ReduceOp::max || op == ReduceOp::min) && (node.rows * node.cols == 0 || node.members == 0))
    fail<ShapeError>(name_of(op), ": the operand has no elements");
  if (op == ReduceOp::sum && !node.members && has_large_term(builder.tree(), node)) {
    Terms row_sums;
    const DType wide = widened(node.dtype);
    apply_matrix(builder, node, {wide}, ones(builder, wide, node.cols), false, row_sums);
    return builder.emit(Sum{{builder.column(wide, node.rows), op, std::move(scalar)}, std::move(row_sums)});
  }
  if (node.kind == Kind::sparse) {
    Modifiers wanted{node.dtype};
    const std::optional<SparseRef> sampled =
        op == ReduceOp::sum ? sampled_product(builder, node, wanted, true) : std::nullopt;
    const SparseRef matrix =
        sampled ? as_one(builder, {{wanted.weight, *sampled}}, node.dtype) : sparse_value(builder, node);
    const DenseSlotPtr& values = matrix.slot->values;
    builder.emit(Sum{{values, op, std::move(scalar), {}, matrix.slot},
                     only({values, {false, matrix.flags.conjugated}})});
    return;
  }
  Output output{builder.temporary(node.dtype, node.rows, node.cols), op, std::move(scalar)};
  if (op != ReduceOp::dot) return dense_into(builder, node, std::move(output));
  if (&builder.arg(node, 0) == &builder.arg(node, 1))
    return dense_into(builder, builder.arg(node, 0), std::move(output));

  // The operand that has to be computed is the one to fuse with.
  const bool reversed =
      is_stored(builder.tree(), builder.arg(node, 1)) && !is_stored(builder.tree(), builder.arg(node, 0));
  output.reduce = reversed ? ReduceOp::dot_reversed : ReduceOp::dot;
  output.partner = as_type(builder, dense_value(builder, builder.arg(node, reversed ? 1 : 0)), node.dtype);
  dense_into(builder, builder.arg(node, reversed ? 0 : 1), std::move(output));
}

}  // namespace lacuna::detail
