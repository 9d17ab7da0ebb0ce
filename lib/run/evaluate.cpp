#include "lacuna/run/evaluate.hpp"

#include "base/message.hpp"
#include "ir/sources.hpp"
#include "run/new_storage.hpp"
#include "run/statement.hpp"
#include "storage/block_factors.hpp"
#include "storage/observer.hpp"

namespace lacuna::detail {
namespace {

using Action = Goal::Action;

/// The destination itself if it has the result's shape, and otherwise new storage to replace it with.
DensePtr target_for(const TreeNode& root, const DensePtr& destination) {
  const bool fits = destination->rows == root.rows && destination->cols == root.cols;
  if (!fits && destination->is_view) {
    fail<ShapeError>("assignment: a view of ", destination->rows, " x ", destination->cols,
                     " can't take a result of ", root.rows, " x ", root.cols);
  }
  return fits ? destination : dense_shape(destination->dtype, root.rows, root.cols, destination->layout);
}

BlocksPtr target_for(const TreeNode& root, const BlocksPtr& destination) {
  if (*destination->shape == *root.block_shape) return destination;
  if (destination->values->is_view) {
    fail<ShapeError>("assignment: ", destination->shape->index.count, " wrapped blocks with ",
                     destination->shape->rows, " rows can't take ", root.block_shape->index.count, " with ",
                     root.block_shape->rows, " of other sizes");
  }
  return blocks_shape(destination->values->dtype, root.block_shape, destination->layout);
}

/// Reductions and temporaries follow the first dense operand, since they have no destination to follow.
Layout first_layout(const Tree& tree) {
  for (const TreeNode& node : tree.nodes()) {
    if (node.op == Op::leaf && node.kind == Kind::matrix) return node.held<DensePtr>()->layout;
    if (node.op == Op::leaf && node.kind == Kind::blocks) return node.held<BlocksPtr>()->layout;
  }
  return Layout::row_major;
}

Statement& aimed_at(Statement& statement, const DensePtr& target, Layout layout) {
  statement.goal = {Action::assign_dense, layout, statement.frame.add_destination(target)};
  return statement;
}

Statement& aimed_at(Statement& statement, const SparsePtr& destination) {
  statement.frame.add_destination(destination->values);
  statement.goal = {Action::assign_sparse, first_layout(statement.frame.tree()),
                    statement.frame.add(destination)};
  return statement;
}

/// Leaves the assignment to the observer, if there is one.
template <class State>
bool is_observed(const Tree& tree, const std::shared_ptr<State>& destination) {
  Observer* observer = active_observer();
  if (observer != nullptr)
    observer->write(tree, {destination}, [&](const Tree& own) { evaluate(own, destination); });
  return observer != nullptr;
}

}  // namespace

void evaluate(const Tree& tree, const DensePtr& destination) {
  if (is_observed(tree, destination)) return;
  ContextState& context = current_state();
  if (destination->rows == 1 && destination->cols == 1) destination->written_at = next_serial_number();
  const RecentPasses::Operands operands(tree, *destination, context.device());
  if (context.recent.launch(operands, context.device())) return;
  const DensePtr target = target_for(tree.root(), destination);
  if (target != destination) note_new_storage(destination, *destination);
  Statement statement(tree);
  statement.frame.add(destination);  // Even if it is to be replaced, it must be on this device.
  try {
    aimed_at(statement, target, destination->layout).run(target == destination ? &operands : nullptr);
  } catch (const SingularError&) {
    // If the solve wrote the result, the other blocks' solutions are kept.
    if (target != destination && target->buffer) *destination = *target;
    throw;
  }
  if (target != destination) *destination = *target;
}

void evaluate(const Tree& tree, const BlocksPtr& destination) {
  if (is_observed(tree, destination)) return;
  const BlocksPtr target = target_for(tree.root(), destination);
  if (target != destination) note_new_storage(destination, *destination->values);
  Statement statement(tree);
  statement.frame.add(destination->values);
  aimed_at(statement, target->values, destination->layout).run();
  if (target != destination) *destination = *target;
}

void evaluate(const Tree& tree, const SparsePtr& destination) {
  if (is_observed(tree, destination)) return;
  Statement statement(tree);
  aimed_at(statement, destination).run();
}

void evaluate_selected(const Tree& tree, const DensePtr& destination, const Selections& chosen,
                       Combine combine) {
  if (!destination) fail<Error>("assignment: this selection was moved from, and has no elements");
  if (Observer* observer = active_observer())
    return observer->write(tree, {destination, chosen, combine},
                           [&](const Tree& own) { evaluate_selected(own, destination, chosen, combine); });
  Statement statement(tree);
  statement.goal = {Action::scatter, destination->layout, statement.frame.add_destination(destination),
                    statement.frame.add_payload(chosen)};
  statement.goal.combine = combine;
  statement.run();
}

DensePtr reduce(const Tree& tree, ReduceOp op, DType result_type) {
  DensePtr result = dense_shape(result_type, 1, 1);
  if (Observer* observer = active_observer()) {
    observer->write(tree, {.destination = result, .reduction = op, .reduction_type = result_type},
                    [&](const Tree& own) { *result = *reduce(own, op, result_type); });
    return result;
  }
  Statement statement(tree);
  statement.goal = {.action = Action::reduce,
                    .layout = first_layout(tree),
                    .reduce = op,
                    .scalar = statement.frame.add(result)};
  statement.run();
  result->reduced_by = statement.plan();
  return result;
}

std::string explain(const Tree& tree, const DensePtr& destination) {
  const DensePtr target = target_for(tree.root(), destination);
  Statement statement(tree);
  return aimed_at(statement, target, destination->layout).explain();
}

std::string explain(const Tree& tree, const BlocksPtr& destination) {
  const BlocksPtr target = target_for(tree.root(), destination);
  Statement statement(tree);
  return aimed_at(statement, target->values, destination->layout).explain();
}

std::string explain(const Tree& tree, const SparsePtr& destination) {
  Statement statement(tree);
  return aimed_at(statement, destination).explain();
}

void factor_blocks(const Tree& tree, const SolvePayload& use, const std::shared_ptr<BlockFlags>& status) {
  if (Observer* observer = active_observer()) {
    const Observing unobserved;
    factor_blocks(tree, use, status);
    return observer->note_factors(tree, use);
  }
  BlockFactors& kept = *use.factors;
  const bool is_pinned = !kept.pinned.expired();
  // Without a status a singular block throws, so the kept factors aren't touched until that is ruled out.
  const std::shared_ptr<BlockFactors> target = status && !is_pinned ? use.factors : no_factors(kept.dtype);
  if (!status && !is_pinned && kept.sparse) target->sparse = kept.sparse->spare();
  Statement statement(tree);
  statement.frame.add_payload(use);  // For its queue.
  statement.goal = {.action = Action::factor,
                    .payload = statement.frame.add_payload(
                        SolvePayload{status, target, use.transposed, use.conjugated, use.method})};
  statement.run();
  kept.origin = nullptr;
  kept.sources = target->sources = sources_of(tree);
  if (target == use.factors) return;
  const bool fits = !is_pinned && kept.flags.failed && *kept.shape == *target->shape &&
                    (kept.sparse != nullptr) == (target->sparse != nullptr);
  if (!fits || (kept.sparse && !kept.sparse->copy_from(*target->sparse))) {
    kept = *target;
    return;
  }
  Device& device = statement.frame.device();
  device.fill_bytes(kept.flags.failed->data(), 0, kept.flags.count);
  for (std::size_t number = 0; number < kept.bins.size(); ++number) {
    const BlockBin& bin = kept.shape->bins[number];
    const Index rows = bin.count * bin.size;
    device.copy(kept.bins[number].lu->data(), target->bins[number].lu->data(),
                rows * bin.size * size_of(kept.dtype));
    device.copy(kept.bins[number].rows.data(), target->bins[number].rows.data(),
                2 * rows * Index{sizeof(std::int32_t)});
  }
}

}  // namespace lacuna::detail
