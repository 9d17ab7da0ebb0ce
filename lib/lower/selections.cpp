// Lowers selections: reading them, multiplying by them and writing them.
#include "base/message.hpp"
#include "formats/packed_copies.hpp"
#include "lower/rules.hpp"
#include "storage/dense_moves.hpp"
#include "storage/selection.hpp"

namespace lacuna::detail {
namespace {

SelectionSlots checked_selections(const ProgramBuilder& builder, int payload, Index rows, Index cols) {
  const auto& given = builder.frame().payload<Selections>(payload);
  return {{given.rows.within(rows, "row").range, given.rows.list ? payload : -1, false},
          {given.cols.within(cols, "column").range, given.cols.list ? payload : -1, true}};
}

SelectionSlots checked_selections(const ProgramBuilder& builder, const TreeNode& node) {
  return checked_selections(builder, builder.number_of(node), builder.arg(node, 0).rows,
                            builder.arg(node, 0).cols);
}

SelectionSlot whole(Index extent) { return {{0, extent, 1}}; }

bool is_whole(const SelectionSlot& selection, Index extent) {
  return !selection.is_list() && selection.range.count == extent && selection.range.step == 1;
}

Recipe recipe_of(const SelectionSlots& chosen) {
  Recipe recipe{Derivation::selection};
  for (const SelectionSlot& selection : {chosen.rows, chosen.cols}) {
    const Range range = selection.range;
    recipe.numbers.insert(recipe.numbers.end(),
                          {range.first, range.count, selection.is_list() ? 0 : range.step});
    if (selection.is_list()) recipe.lists.push_back(selection);
  }
  return recipe;
}

SparseRef selected(ProgramBuilder& builder, const SparseRef& source, SelectionSlots chosen) {
  if (source.flags.transposed) std::swap(chosen.rows, chosen.cols);
  const SparseSlotPtr from = source.slot;
  if (is_whole(chosen.rows, from->rows) && is_whole(chosen.cols, from->cols)) return source;
  const SparseSlotPtr out =
      builder.sparse_temporary(from->dtype(), chosen.rows.range.count, chosen.cols.range.count);
  derive_gathered(builder, "select", out, from, recipe_of(chosen), [=](Frame& frame, Patterns patterns) {
    return select_pattern(frame.device(), patterns[0]->csr, frame.selection(chosen.rows),
                          frame.selection(chosen.cols));
  });
  return {out, source.flags};
}

/// Selects before adding, multiplying, scaling or transposing, so that only the selected entries pay for
/// them. `chosen` applies to the node with the flags of `wanted`.
void collect_selected(ProgramBuilder& builder, const TreeNode& wrapped, const SelectionSlots& chosen,
                      Modifiers wanted, std::vector<SparseAddend>& addends) {
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  const Flags flags = wanted.flags;
  const auto selected_from = [&](const TreeNode& operand, const SelectionSlots& part) {
    std::vector<SparseAddend> terms;
    collect_selected(builder, operand, part, {node.dtype, {}, flags}, terms);
    return as_one(builder, std::move(terms), node.dtype);
  };
  if (has_coefficient(builder.tree(), node)) {
    addends.push_back(
        {wanted.weight, with_coefficient(builder, node, flags.conjugated,
                                         selected_from(*wrapped_operand(builder.tree(), node), chosen))});
  } else if (is_sum(node) && !(addends.empty() && can_share_a_pass(node, wanted))) {
    addends.push_back({wanted.weight, selected_from(node, chosen)});
  } else if (is_sum(node)) {
    for (const int k : {0, 1})
      collect_selected(builder, builder.arg(node, k), chosen, for_operand(node, k, wanted), addends);
  } else if (node.op == Op::product) {
    const auto factor = [&](int number, const SelectionSlots& part) {
      return plain_sparse(builder, selected_from(builder.arg(node, number), part), node.dtype);
    };
    const SelectionSlot inner = whole(builder.arg(node, 0).cols);
    const SparseSlotPtr left = factor(flags.transposed ? 1 : 0, {chosen.rows, inner});
    addends.push_back(
        {wanted.weight,
         {multiplied(builder, left, factor(flags.transposed ? 0 : 1, {inner, chosen.cols}), {})}});
  } else {
    addends.push_back({wanted.weight, selected(builder, sparse_value(builder, node) ^ flags, chosen)});
  }
}

void gather_into(ProgramBuilder& builder, const DenseSlotPtr& out, const DenseRef& source,
                 const SelectionSlots& chosen) {
  const DType dtype = source.slot->dtype;
  const bool direct = !is_conjugated(source) && !overlap(*source.slot, *out) && dtype == out->dtype;
  const DenseSlotPtr target =
      direct ? out : builder.temporary(dtype, chosen.rows.range.count, chosen.cols.range.count);
  builder.emit(Routine{"select", target, {source.slot}, [=](Frame& frame) -> Task {
                         return [&device = frame.device(), to = frame.allocated(target),
                                 from = frame.oriented(source), rows = frame.selection(chosen.rows),
                                 cols = frame.selection(chosen.cols)] {
                           select_dense(device, to, from, rows, cols);
                         };
                       }});
  if (!direct) builder.emit(Sum{{out}, only({target, {false, source.flags.conjugated}})});
}

AnyRef selected_value(ProgramBuilder& builder, const TreeNode& node, Flags flags,
                      const SelectionSlots& chosen);

/// Whether the node is dense, and its selection can be made of selections of a product's factors, or of a
/// repeated vector.
bool selects_from_factors(const Tree& tree, const TreeNode& node) {
  if (node.kind != Kind::matrix || uses_operator(tree, node)) return false;
  if (const TreeNode* operand = wrapped_operand(tree, node)) return selects_from_factors(tree, *operand);
  if (!is_sum(node)) return node.op == Op::product || node.op == Op::repeat_rows;
  return is_array(tree.arg(node, 0).kind) && is_array(tree.arg(node, 1).kind) &&
         (selects_from_factors(tree, tree.arg(node, 0)) || selects_from_factors(tree, tree.arg(node, 1)));
}

Terms selected_terms(ProgramBuilder& builder, const TreeNode& wrapped, Modifiers wanted,
                     const SelectionSlots& chosen) {
  const TreeNode& node = unwrap(builder, wrapped, wanted);
  const Flags flags = wanted.flags;
  const auto dense = [&](const AnyRef& value) {
    return as_type(builder, std::get<DenseRef>(value), wanted.dtype);
  };
  if (has_coefficient(builder.tree(), node)) {
    const DenseRef value =
        dense(selected_value(builder, *wrapped_operand(builder.tree(), node), flags, chosen));
    return only(with_coefficient(builder, node, flags.conjugated, value,
                                 builder.temporary(wanted.dtype, value.rows(), value.cols())),
                wanted.weight);
  }
  if (is_sum(node)) {
    Terms terms;
    for (const int k : {0, 1}) {
      const Weight sign = for_operand(node, k, {wanted.dtype}).weight;
      const AnyRef part = selected_value(builder, builder.arg(node, k), flags, chosen);
      terms.push_back(part.index() == 0 ? SumTerm(Addend{sign, dense(part)})
                                        : SumTerm(SparseAddend{sign, std::get<SparseRef>(part)}));
    }
    if (!wanted.weight.is_one()) terms.emplace_back(Scaling{{wanted.weight, {}}});
    return terms;
  }
  if (node.op == Op::repeat_rows) {
    // It is a view that takes no memory.
    const DenseSlotPtr part = builder.temporary(node.dtype, chosen.rows.range.count, chosen.cols.range.count);
    gather_into(builder, part, dense_value(builder, node) ^ flags, chosen);
    return only(as_type(builder, {part}, wanted.dtype), wanted.weight);
  }
  const SelectionSlot inner = whole(builder.arg(node, 0).cols);
  const AnyRef left =
      selected_value(builder, builder.arg(node, flags.transposed ? 1 : 0), flags, {chosen.rows, inner});
  const AnyRef right =
      selected_value(builder, builder.arg(node, flags.transposed ? 0 : 1), flags, {inner, chosen.cols});
  if (left.index() == 0 && right.index() == 0) return {Product{wanted.weight, dense(left), dense(right)}};
  // Dense times sparse is the transpose of sparse times dense.
  const Flags turn{left.index() == 0, false};
  SparseRef matrix = std::get<SparseRef>(turn.transposed ? right : left) ^ turn;
  matrix.slot = plain_sparse(builder, {matrix.slot}, matrix_type_for(matrix.slot->dtype(), wanted.dtype));
  const DenseRef block = dense(turn.transposed ? left : right) ^ turn;
  return {Product{wanted.weight, matrix, block, turn.transposed, builder.facts(matrix, block.cols())}};
}

/// `chosen` applies to the node with these flags.
AnyRef selected_value(ProgramBuilder& builder, const TreeNode& node, Flags flags,
                      const SelectionSlots& chosen) {
  if (node.kind == Kind::sparse) {
    std::vector<SparseAddend> addends;
    collect_selected(builder, node, chosen, {node.dtype, {}, flags}, addends);
    return as_one(builder, std::move(addends), node.dtype);
  }
  const Index rows = chosen.rows.range.count;
  const Index cols = chosen.cols.range.count;
  if (selects_from_factors(builder.tree(), node))
    return value_of(builder, {{}, selected_terms(builder, node, {node.dtype, {}, flags}, chosen)}, node.dtype,
                    rows, cols);
  DenseRef source = dense_value(builder, node) ^ flags;
  if (is_whole(chosen.rows, source.rows()) && is_whole(chosen.cols, source.cols())) return source;
  const DenseSlotPtr part = builder.temporary(node.dtype, rows, cols);
  gather_into(builder, part, source, chosen);
  return DenseRef{part};
}

}  // namespace

void select_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const SelectionSlots chosen = checked_selections(builder, node);
  const TreeNode& operand = builder.arg(node, 0);
  // Selecting from the factors pays once most of the product isn't wanted.
  if (node.rows * node.cols < operand.rows * operand.cols / 2 &&
      selects_from_factors(builder.tree(), operand))
    return builder.emit(Sum{{out}, selected_terms(builder, operand, {node.dtype}, chosen)});
  gather_into(builder, out, as_stored(builder, operand), chosen);
}

void collect_selection(ProgramBuilder& builder, const TreeNode& node, const Modifiers& wanted,
                       std::vector<SparseAddend>& addends) {
  SelectionSlots chosen = checked_selections(builder, node);
  if (wanted.flags.transposed) std::swap(chosen.rows, chosen.cols);
  collect_selected(builder, builder.arg(node, 0), chosen, wanted, addends);
}

/// Nothing if the selection is of an expression, which has to be formed anyway.
std::optional<Addend> selection_times(ProgramBuilder& builder, const TreeNode& node, Modifiers wanted,
                                      const DenseRef& right) {
  SelectionSlots chosen = checked_selections(builder, node);
  if (wanted.flags.transposed) std::swap(chosen.rows, chosen.cols);
  const TreeNode& bare = unwrap(builder, builder.arg(node, 0), wanted);
  if (bare.op != Op::leaf || bare.dtype != matrix_type_for(bare.dtype, wanted.dtype)) return std::nullopt;
  const SparseSlotPtr matrix = sparse_value(builder, bare).slot;
  const DenseSlotPtr out = builder.column(wanted.dtype, chosen.rows.range.count);
  builder.emit(Routine{"product with selected rows",
                       out,
                       {matrix, right.slot},
                       [=, flags = wanted.flags](Frame& frame) -> Task {
                         frame.allocated(out);
                         const Traversal traversal = plain_traversal(frame[matrix], flags.transposed);
                         const auto& view = std::get<CsrMatrix>(traversal.view);
                         Spmm product{view.csr, view.values, frame.strided(right), matrix->dtype()};
                         product.values.conjugated = flags.conjugated;
                         return [task = selected_product(frame.device(), frame[out], product,
                                                         frame.selection(chosen.rows),
                                                         frame.selection(chosen.cols)),
                                 traversal] { task(); };
                       }});
  return Addend{wanted.weight, {out}};
}

void scatter_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out, int selections,
                  Combine combine) {
  // An empty vector's state may not have its one column.
  const SelectionSlots chosen =
      checked_selections(builder, selections, out->rows, node.kind == Kind::vector ? 1 : out->cols);
  const SelectionSlot rows = chosen.rows;
  const SelectionSlot cols = chosen.cols;
  const bool is_number = !is_array(node.kind);
  if (!is_number && (node.rows != rows.range.count || node.cols != cols.range.count)) {
    fail<ShapeError>("assignment: a selection of ", rows.range.count, " x ", cols.range.count,
                     " can't take a result of ", node.rows, " x ", node.cols);
  }
  const DType dtype = arithmetic_type_of(out->dtype);
  Modifiers number{dtype};
  if (node.kind == Kind::number) weigh(builder, number, node);
  DenseRef source = node.kind == Kind::number ? value_of(builder, {{}, only({}, number.weight)}, dtype, 1, 1)
                                              : as_type(builder, dense_value(builder, node), dtype);
  if (overlap(*source.slot, *out))
    source = value_of(builder, {{}, only(source)}, dtype, node.rows, node.cols);
  builder.emit(Routine{"scatter", out, {source.slot}, [=](Frame& frame) {
                         Strided from = frame.strided(source);
                         if (is_number) from.row_stride = from.col_stride = 0;
                         return scatter(frame.device(), frame[out], frame.selection(rows),
                                        frame.selection(cols), from, combine);
                       }});
}

}  // namespace lacuna::detail
