// Lowers selections: reading them, multiplying by them and writing them.
#include "core/message.hpp"
#include "lacuna/expr/node.hpp"
#include "plan/lowering.hpp"
#include "portable/dense_moves.hpp"
#include "portable/selection.hpp"

namespace lacuna::detail {
namespace {

Selections checked_selections(const Tree& tree, const TreeNode& node) {
  const auto& chosen = *static_cast<const Selections*>(node.payload);
  return {chosen.rows.within(tree.arg(node, 0).rows, "row"),
          chosen.cols.within(tree.arg(node, 0).cols, "column")};
}

Selection whole(Index extent) { return {false, {0, extent, 1}, {}}; }

bool is_whole(const Selection& selection, Index extent) {
  return !selection.list && selection.range.count == extent && selection.range.step == 1;
}

DerivedKey key_of(const Selections& chosen) {
  DerivedKey key{Derivation::selection};
  for (const Selection* selection : {&chosen.rows, &chosen.cols}) {
    const Range range = selection->range;
    key.numbers.insert(key.numbers.end(), {range.first, range.count, selection->list ? 0 : range.step});
    if (selection->list) key.lists.push_back(selection->list);
  }
  return key;
}

}  // namespace

void Lowering::select_into(const TreeNode& node, const DensePtr& out, const DenseRef& source) {
  const Selections chosen = checked_selections(tree_, node);
  const bool direct = !is_conjugated(source) && !overlap(*out, *source.state);
  const DensePtr target = direct ? out : temporary(node.dtype, node.rows, node.cols);
  program_.emplace_back(Routine{"select", target, {source.state}, [=](Backend& backend) -> Task {
                                  allocate(backend.device(), *target);
                                  const DenseState from =
                                      source.flags.transposed ? transposed(*source.state) : *source.state;
                                  return [&device = backend.device(), to = *target, from, chosen] {
                                    select_dense(device, to, from, chosen.rows, chosen.cols);
                                  };
                                }});
  if (!direct) program_.emplace_back(Sum{{out}, only({target, {false, source.flags.conjugated}})});
}

SparseRef Lowering::selected(const SparseRef& source, Selections chosen) {
  if (source.flags.transposed) std::swap(chosen.rows, chosen.cols);
  const SparsePtr from = source.state;
  if (is_whole(chosen.rows, from->rows) && is_whole(chosen.cols, from->cols)) return source;
  const SparsePtr out = sparse_shape(from->dtype(), chosen.rows.range.count, chosen.cols.range.count);
  derive_gathered("select", out, from, key_of(chosen), [=](Backend& backend, Patterns patterns) {
    return select_pattern(backend.device(), patterns[0]->csr, chosen.rows, chosen.cols);
  });
  return {out, source.flags};
}

/// Selects before adding, multiplying, scaling or transposing, so that only the selected entries pay for
/// them. `chosen` applies to the node with the flags of `wanted`.
void Lowering::collect_selected(const TreeNode& wrapped, const Selections& chosen, Wanted wanted,
                                std::vector<SparseAddend>& addends) {
  const TreeNode& node = unwrap(wrapped, wanted);
  const Flags flags = wanted.flags;
  if (is_sum(node)) {
    for (const int k : {0, 1}) collect_selected(arg(node, k), chosen, for_operand(node, k, wanted), addends);
  } else if (node.op == Op::product) {
    const auto factor = [&](int number, const Selections& part) {
      std::vector<SparseAddend> terms;
      collect_selected(arg(node, number), part, {node.dtype, {}, flags}, terms);
      return plain_sparse(as_one(std::move(terms), node.dtype), node.dtype);
    };
    const Selection inner = whole(arg(node, 0).cols);
    const SparsePtr left = factor(flags.transposed ? 1 : 0, {chosen.rows, inner});
    addends.push_back(
        {wanted.weight, {multiplied(left, factor(flags.transposed ? 0 : 1, {inner, chosen.cols}), {})}});
  } else {
    addends.push_back({wanted.weight, selected(sparse_value(node) ^ flags, chosen)});
  }
}

void Lowering::collect_selection(const TreeNode& node, const Wanted& wanted,
                                 std::vector<SparseAddend>& addends) {
  Selections chosen = checked_selections(tree_, node);
  if (wanted.flags.transposed) std::swap(chosen.rows, chosen.cols);
  collect_selected(arg(node, 0), chosen, wanted, addends);
}

/// Nothing if the selection is of an expression, which has to be formed anyway.
std::optional<Addend> Lowering::selection_times(const TreeNode& node, Wanted wanted, const DenseRef& right) {
  const TreeNode* bare = &arg(node, 0);
  while (const TreeNode* inner = wrapped_operand(tree_, *bare)) bare = inner;
  if (bare->op != Op::leaf || bare->dtype != matrix_type_for(bare->dtype, wanted.dtype)) return std::nullopt;
  Selections chosen = checked_selections(tree_, node);
  if (wanted.flags.transposed) std::swap(chosen.rows, chosen.cols);
  const SparsePtr matrix = leaf_state<SparseState>(unwrap(arg(node, 0), wanted));
  const DensePtr out = dense_shape(wanted.dtype, chosen.rows.range.count, 1);
  if (wanted.weight.is_zero()) return Addend{wanted.weight, {out}};
  program_.emplace_back(
      Routine{"product with selected rows",
              out,
              {matrix, right.state},
              [=, flags = wanted.flags](Backend& backend) -> Task {
                allocate(backend.device(), *out);
                const Traversal traversal = plain_traversal(*matrix, flags.transposed);
                Spmm product{traversal.view.csr, traversal.view.values, strided(right), matrix->dtype()};
                product.values.conjugated = flags.conjugated;
                return [task = selected_product(backend.device(), *out, product, chosen.rows, chosen.cols),
                        traversal] { task(); };
              }});
  return Addend{wanted.weight, {out}};
}

void Lowering::scatter_into(const TreeNode& node, const DensePtr& out, const Selection& rows,
                            const Selection& cols, bool adds) {
  const bool is_number = !is_array(node.kind);
  if (!is_number && (node.rows != rows.range.count || node.cols != cols.range.count)) {
    fail<ShapeError>("assignment: a selection of ", rows.range.count, " x ", cols.range.count,
                     " can't take a result of ", node.rows, " x ", node.cols);
  }
  DenseRef source = node.kind == Kind::number ? value_of({{}, only({}, {node.number})}, out->dtype, 1, 1)
                                              : as_type(dense_value(node), out->dtype);
  if (overlap(*source.state, *out)) source = value_of({{}, only(source)}, out->dtype, node.rows, node.cols);
  program_.emplace_back(Routine{"scatter", out, {source.state}, [=](Backend& backend) {
                                  Strided from = strided(source);
                                  if (is_number) from.row_stride = from.col_stride = 0;
                                  return scatter(backend.device(), *out, rows, cols, from, adds);
                                }});
}

}  // namespace lacuna::detail
