// Lowers reductions of rows, a product's diagonal, generators, sorts and running sums.
#include <algorithm>

#include "lower/rules.hpp"
#include "storage/dense_structure.hpp"
#include "storage/row_reductions.hpp"
#include "storage/sequences.hpp"

namespace lacuna::detail {
namespace {

Lookup lookup_of(Frame& frame, const AnyRef& value) {
  return std::visit([&](const auto& ref) { return frame.lookup(ref); }, value);
}

/// A sparse matrix is read row by row.
AnyRef by_rows(ProgramBuilder& builder, const AnyRef& value) {
  const auto* sparse = std::get_if<SparseRef>(&value);
  return sparse != nullptr ? untransposed(builder, *sparse) : value;
}

AnyRef flagged(const AnyRef& value, Flags flags) {
  return std::visit([&](const auto& ref) { return AnyRef(ref ^ flags); }, value);
}

bool has_product_term(const Tree& tree, const TreeNode& node) {
  if (const TreeNode* operand = wrapped_operand(tree, node)) return has_product_term(tree, *operand);
  if (!is_sum(node)) return node.op == Op::product && !uses_operator(tree, node);
  return is_array(tree.arg(node, 0).kind) && is_array(tree.arg(node, 1).kind) &&
         (has_product_term(tree, tree.arg(node, 0)) || has_product_term(tree, tree.arg(node, 1)));
}

/// Each element is a row of the left factor times a column of the right. The sparse one, if any, is walked.
void dots_into(ProgramBuilder& builder, const TreeNode& product, Index k, const DenseSlotPtr& out) {
  AnyRef left = any_value(builder, builder.arg(product, 0));
  AnyRef right = any_value(builder, builder.arg(product, 1));
  if (builder.arg(product, 0).kind != Kind::sparse && builder.arg(product, 1).kind == Kind::sparse) {
    left = flagged(std::exchange(right, flagged(left, transposing)), transposing);
    k = -k;
  }
  left = by_rows(builder, left);
  emit_writing(builder, "diagonal of a product", out, {left, right},
               [=, inner = builder.arg(product, 0).cols](Frame& frame, const DenseState& to) {
                 return reduce_each_row(frame.device(),
                                        {{RowReduction::Of::dot},
                                         lookup_of(frame, left),
                                         inner,
                                         greater<Index>(-k, 0),
                                         lookup_of(frame, right),
                                         greater<Index>(k, 0)},
                                        to);
               });
}

DenseRef diagonal_value(ProgramBuilder& builder, const TreeNode& node, Index k, Index size) {
  const Tree& tree = builder.tree();
  if (node.op == Op::transpose) return diagonal_value(builder, tree.arg(node, 0), -k, size);
  const DenseSlotPtr out = builder.column(node.dtype, size);
  if (node.op == Op::product && has_product_term(tree, node)) {
    dots_into(builder, node, k, out);
  } else if (has_product_term(tree, node)) {
    Map map{{out}, node.op};
    for (int number = 0; number < node.arg_count; ++number) {
      const TreeNode& operand = tree.arg(node, number);
      if (node.op == Op::multiply && operand.kind == Kind::number && operand.number() == 0.0)
        return value_of(builder, {}, node.dtype, size, 1);
      map.operands.push_back(is_array(operand.kind) ? MapOperand{diagonal_value(builder, operand, k, size)}
                                                    : coefficient_operand(builder, operand));
    }
    builder.emit(std::move(map));
  } else {
    const AnyRef matrix = any_value(builder, node);
    emit_writing(builder, "diagonal", out, {matrix}, [=](Frame& frame, const DenseState& to) -> Task {
      return [&device = frame.device(), to, from = lookup_of(frame, matrix), k] {
        copy_diagonal(device, to, from, k);
      };
    });
  }
  return {out};
}

}  // namespace

AnyRef any_value(ProgramBuilder& builder, const TreeNode& node) {
  return node.kind == Kind::sparse ? AnyRef(sparse_value(builder, node)) : AnyRef(dense_value(builder, node));
}

void emit_writing(ProgramBuilder& builder, const char* name, const DenseSlotPtr& out,
                  const std::vector<AnyRef>& inputs, const ArrayWork& work, const std::string& why) {
  const bool is_direct =
      std::ranges::none_of(inputs, [&](const AnyRef& input) { return overlap(input, *out); });
  const DenseSlotPtr target = is_direct ? out : builder.temporary(out->dtype, out->rows, out->cols);
  Routine routine{name, target, {}, [=](Frame& frame) { return work(frame, frame.allocated(target)); }, why};
  for (const AnyRef& input : inputs)
    routine.inputs.push_back(std::visit([](const auto& ref) { return AnySlot(ref.slot); }, input));
  builder.emit(std::move(routine));
  if (!is_direct) builder.emit(Sum{{out}, only({target})});
}

void row_reduction_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const AnyRef matrix = by_rows(builder, any_value(builder, builder.arg(node, 0)));
  emit_writing(builder, "reduction of each row", out, {matrix},
               [=, reduction = node.held<RowReduction>(), cols = builder.arg(node, 0).cols](
                   Frame& frame, const DenseState& to) {
                 return reduce_each_row(frame.device(), {reduction, lookup_of(frame, matrix), cols}, to);
               });
}

Computation computed_row_reduction(ProgramBuilder& builder, const TreeNode& node) {
  constexpr std::array names{"row_max", "row_min", "row_argmax", "row_argmin", "row_norms", "row_counts"};
  const RowReduction reduction = node.held<RowReduction>();
  const AnyRef matrix = by_rows(builder, any_value(builder, builder.arg(node, 0)));
  return {names.at(static_cast<std::size_t>(reduction.of)),
          node.dtype,
          {matrix},
          [=, rows = node.rows, cols = builder.arg(node, 0).cols](Frame& frame) {
            PreparedRowReducer prepared =
                prepare_row_reducer(frame.device(), {reduction, lookup_of(frame, matrix), cols}, rows);
            return BoundInput{ComputedInput(prepared.reducer), std::move(prepared.first_stages)};
          }};
}

Computation computed_generator(ProgramBuilder& builder, const TreeNode& node) {
  return {node.held<Generator>().of == Generator::Of::linspace ? "linspace" : "random",
          node.dtype,
          {},
          [number = builder.number_of(node), dtype = node.dtype](Frame& frame) {
            return BoundInput{ComputedInput(GeneratedElements(frame.payload<Generator>(number), dtype))};
          }};
}

bool product_diagonal_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  const TreeNode& matrix = builder.arg(node, 0);
  if (!has_product_term(builder.tree(), matrix)) return false;
  builder.emit(Sum{
      {out}, only(diagonal_value(builder, matrix, node.rows > 0 ? node.diagonal_number() : 0, node.rows))});
  return true;
}

void sequence_into(ProgramBuilder& builder, const TreeNode& node, const DenseSlotPtr& out) {
  if (node.arg_count == 0) {
    return emit_writing(
        builder, node.held<Generator>().of == Generator::Of::linspace ? "linspace" : "random numbers", out,
        {}, [number = builder.number_of(node)](Frame& frame, const DenseState& to) -> Task {
          return [&device = frame.device(), to, generator = frame.payload<Generator>(number)] {
            make_elements(device, generator, to);
          };
        });
  }
  // These take their workspace as they run, but all of it before they write.
  const DenseRef source = dense_value(builder, builder.arg(node, 0));
  const bool sorts = node.op == Op::sort;
  emit_writing(builder, sorts ? "sort" : "running sums", out, {source},
               [=](Frame& frame, const DenseState& to) -> Task {
                 return [&device = frame.device(), to, sorts, from = frame.oriented(source),
                         array = frame.strided(source)] {
                   sorts ? sort_into(device, from, to) : running_sums(device, array, to);
                 };
               });
}

}  // namespace lacuna::detail
