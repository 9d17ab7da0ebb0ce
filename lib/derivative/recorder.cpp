// Records assignments.
#include "derivative/recorder.hpp"

#include "derivative/kept_operator.hpp"
#include "derivative/kept_zeros.hpp"
#include "derivative/pullback.hpp"
#include "dynamic/vectors.hpp"
#include "lacuna/front/selection.hpp"
#include "lacuna/front/sparse_matrix.hpp"
#include "storage/block_factors.hpp"
#include "storage/sparse.hpp"

namespace lacuna::detail::derivative {
namespace {

AnyExpression destination_of(const Write& write, const TreeNode& root) {
  if (const auto* matrix = std::get_if<SparsePtr>(&write.destination))
    return leaf_of(*matrix, root.members.has_value());
  if (const auto* blocks = std::get_if<BlocksPtr>(&write.destination)) return *blocks;
  const auto& array = std::get<DensePtr>(write.destination);
  if (write.reduction != ReduceOp::none) return {Kind::scalar, array};
  if (!is_array(root.kind)) return write.chosen ? as_block(array) : AnyExpression(Kind::scalar, array);
  return {root.kind == Kind::vector ? Kind::vector : Kind::matrix, array};
}

/// Of the positions that a list repeats, only the last is stored.
AnyExpression only_last(AnyExpression gradient, const Selections& chosen, Extents whole) {
  for (const bool is_row : {true, false}) {
    const Selection& selection = is_row ? chosen.rows : chosen.cols;
    if (!selection.list || selection.list->ascending) continue;
    const Selections list{selection, {true, {}, {}}};
    const AnyExpression numbers = stored(numbers_in({0, selection.list->values.size, 1}));
    const AnyExpression last = filled(DType::f64, {is_row ? whole.rows : whole.cols, 1}, 0, Kind::vector);
    evaluate_selected(TreeOf(numbers), values_in(last), list, Combine::replace);
    const AnyExpression stays =
        diagonal_matrix(stored(cast({Op::equal, {select(last, list), numbers}}, real_of(gradient.dtype()))));
    gradient = is_row ? stays * gradient : gradient * stays;
  }
  return gradient;
}

/// Values that tie with each other, or with the element that was there, share its gradient.
AnyExpression share_of_extremes(const AnyExpression& gradient, const AnyExpression& before,
                                const AnyExpression& value, const Write& write) {
  const Selections& chosen = *write.chosen;
  const auto equal = [](const AnyExpression& a, const AnyExpression& b) {
    return copied({Op::equal, {a, b}});
  };
  const AnyExpression after = copied(before);
  evaluate_selected(TreeOf(value), values_in(after), chosen, write.combine);
  const AnyExpression hits = equal(select(after, chosen), value);
  const AnyExpression stayed = equal(after, before);
  const AnyExpression counts = copied(stayed);
  evaluate_selected(TreeOf(hits), values_in(counts), chosen, Combine::add);
  const AnyExpression shares = copied(gradient / maximum(counts, 1));
  assign_container(gradient, hadamard(stayed, shares));
  return hadamard(hits, select(shares, chosen));
}

/// Leaves in `gradient` that of what was there before, and gives that of the value.
AnyExpression split_gradient(const AnyExpression& gradient, const Write& write) {
  const auto* matrix = std::get_if<SparsePtr>(&gradient.payload());
  if (write.is_diagonal) {
    AnyExpression picked = copied(diagonal(gradient));
    set_diagonal(*matrix, *values_in(filled(gradient.dtype(), picked.extents(), 0, Kind::vector)));
    return picked;
  }
  AnyExpression picked = copied(select(gradient, *write.chosen));
  if (write.combine != Combine::replace) return picked;
  matrix != nullptr ? evaluate_selected(TreeOf(0.0), *matrix, *write.chosen, Combine::replace)
                    : evaluate_selected(TreeOf(0.0), values_in(gradient), *write.chosen, Combine::replace);
  return only_last(picked, *write.chosen, gradient.extents());
}

void pull_value(Shadows& shadows, const AnyExpression& value, const AnyExpression& gradient) {
  require_unchanged(value);
  Pullback{shadows}(value, gradient);
}

}  // namespace

bool Recorder::may_matter(const Tree& value) {
  return std::ranges::any_of(value.nodes(), [&](const TreeNode& node) {
    if (const auto* solve = std::get_if<SolvePayload>(&node.payload))
      return solve->factors && (solve->factors->origin || tape.has_missed(solve->factors->sources));
    if (const auto* matrix = std::get_if<SparsePtr>(&node.payload))
      return tape.follows(*(*matrix)->values) || (*matrix)->pattern->without_kept_zeros;
    if (const auto* blocks = std::get_if<BlocksPtr>(&node.payload)) return tape.follows(*(*blocks)->values);
    const auto* array = std::get_if<DensePtr>(&node.payload);
    return array != nullptr ? tape.follows(**array) : node.op == Op::linear_operator;
  });
}

void Recorder::write(const Tree& tree, const Write& write, const Run& run) {
  const Observing unobserved;
  const AnyExpression destination = destination_of(write, tree.root());
  const bool is_partial = write.chosen || write.is_diagonal;
  const bool seeks_extremes = write.combine == Combine::min || write.combine == Combine::max;
  const bool keeps_operand = is_partial && tape.follows(*values_in(destination));
  const bool is_described = may_matter(tree) || (keeps_operand && seeks_extremes);
  const AnyExpression given = is_described ? expression_of(tree) : 0.0;
  const AnyExpression solved = without_solves(given, is_partial ? nullptr : values_in(destination));
  const AnyExpression simple = keeping_zeros(tape, solved);
  const bool is_sparse = has_pattern(destination.kind());
  const PatternPtr visible = is_sparse && !is_partial ? pattern_without_kept_zeros(tape, solved) : nullptr;
  const bool is_followed = tape.follows(simple);
  AnyExpression value = 0.0;
  if (is_followed || (keeps_operand && seeks_extremes))
    value = tape.held(write.reduction == ReduceOp::none
                          ? simple
                          : AnyExpression(Op::reduction, {simple}, write.reduction, write.reduction_type),
                      seeks_extremes);
  const bool needs_past =
      (is_followed || keeps_operand) && is_partial && (seeks_extremes || (is_sparse && keeps_operand));
  const AnyExpression before = needs_past ? tape.placed(destination, seeks_extremes) : 0.0;

  tape.protect(*values_in(destination));
  simple.identity() == given.identity() ? run(tree) : run(TreeOf(simple));
  if (visible) hide_kept_zeros(*std::get<SparsePtr>(write.destination), visible);

  const AnyExpression target = is_partial && !is_sparse
                                   ? tape.written_in_part(destination, is_followed)
                                   : tape.written(destination, is_followed || keeps_operand);
  if (!place_of(target).region) return;
  Write how = write;
  how.destination = DensePtr();
  tape.append([=](Shadows& shadows) {
    if (!shadows.find(target)) return;
    if (!is_partial) return pull_value(shadows, value, *shadows.take(target));
    const AnyExpression gradient = is_sparse ? copied(*shadows.take(target)) : shadows.writable(target);
    pull_value(
        shadows, value,
        seeks_extremes ? share_of_extremes(gradient, before, value, how) : split_gradient(gradient, how));
    if (is_sparse) pull_value(shadows, before, gradient);
  });
}

void Recorder::fill(const DensePtr& array) {
  tape.protect(*array);
  const AnyExpression target = tape.written({Kind::matrix, array}, false);
  if (!place_of(target).region) return;
  tape.append([target](Shadows& shadows) {
    if (shadows.find(target)) fill_dense(values_in(shadows.writable(target)), 0);
  });
}

void Recorder::expose(const DenseState& array, bool may_write) {
  if (tape.follows(array))
    refuse(may_write ? "code that has an array's address has no derivative; use statements, or take the "
                       "address of its constant()"
                     : "a value that depends on an operand was read on the host, where it has no derivative; "
                       "keep it in a Scalar or an array, or read its constant()");
  if (may_write) tape.protect(array);
}

}  // namespace lacuna::detail::derivative
