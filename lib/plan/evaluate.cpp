// The entry points of a statement: check, lower, plan, and then run or explain.
#include "core/message.hpp"
#include "core/recording.hpp"
#include "data/assembly.hpp"
#include "lacuna/expr/node.hpp"
#include "plan/fused_reduction.hpp"
#include "plan/lowering.hpp"

namespace lacuna::detail {
namespace {

void add_buffers(Participants& participants, const DenseState& state) { participants.add(state.buffer); }

void add_buffers(Participants& participants, const Selections& chosen) {
  add_buffers(participants, chosen.rows);
  add_buffers(participants, chosen.cols);
}

void add_payload(Participants& participants, const TreeNode& node) {
  if (node.op == Op::select) {
    const auto& chosen = *static_cast<const Selections*>(node.payload);
    add_buffers(participants, chosen);
  } else if (node.op == Op::opaque) {
    participants.add(operator_of(node)->home);
    if (operator_of(node)->matrix) add_buffers(participants, *operator_of(node)->matrix);
    if (Recording* capture = Recording::active()) capture->keep(operator_of(node));
  } else if (node.op == Op::assemble) {
    participants.add((*static_cast<const AssemblyPtr*>(node.payload))->sources.buffer);
  } else if (node.op == Op::solve) {
    const auto& payload = *static_cast<const SolvePayload*>(node.payload);
    if (payload.factors) add_buffers(participants, *payload.factors);
    if (payload.status) participants.add(payload.status->failed);
  }
}

Participants participants_in(const Tree& tree, Device& device) {
  Participants participants(device);
  for (const TreeNode& node : tree.nodes()) {
    if (node.op != Op::leaf) {
      add_payload(participants, node);
    } else if (node.kind == Kind::sparse) {
      add_buffers(participants, *static_cast<const SparseState*>(node.state.get()));
    } else if (node.kind == Kind::blocks) {
      add_buffers(participants, *static_cast<const BlocksState*>(node.state.get()));
    } else if (node.kind != Kind::number) {
      add_buffers(participants, *static_cast<const DenseState*>(node.state.get()));
    }
  }
  return participants;
}

/// One statement on the current context, which it holds until it is destroyed.
class Statement {
 public:
  template <class... States>
  Statement(const Tree& tree, Layout layout, const States&... destinations)
      : backend_(current_backend()),
        access_(with_destinations(participants_in(tree, backend_.device()), destinations...)),
        lowering_(tree, backend_.device(), layout) {}

  Lowering& lowering() { return lowering_; }
  Device& device() const { return backend_.device(); }

  void run(const DenseState* destination) { detail::run(plan(), backend_, destination); }
  /// The last step takes the reduction along if it is a kernel of ours that writes the whole result.
  void run_and_reduce(const Output& output) {
    Plan steps = plan();
    auto* last = steps.empty() ? nullptr : std::get_if<LinearStep>(&steps.back());
    if (last != nullptr && last->output.array == output.array &&
        !(last->product && last->product->is_spmm())) {
      last->output = output;
      last->output.also_stores = true;
    } else {
      steps.emplace_back(LinearStep{output, {}, {}, 0, {{{}, {output.array}}}});
    }
    detail::run(std::move(steps), backend_, output.array.get());
  }

  std::string explain(const void* result) { return describe_plan(plan(), device().info(), result); }

 private:
  template <class... States>
  static Participants with_destinations(Participants participants, const States&... destinations) {
    (add_buffers(participants, destinations), ...);
    return participants;
  }

  Plan plan() { return make_plan(lowering_.take_program(), device().info()); }

  Backend& backend_;
  Access access_;
  Lowering lowering_;
};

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
    if (node.op == Op::leaf && node.kind == Kind::matrix) return leaf_state<DenseState>(node)->layout;
    if (node.op == Op::leaf && node.kind == Kind::blocks) return leaf_state<BlocksState>(node)->layout;
  }
  return Layout::row_major;
}

}  // namespace

void evaluate(const Tree& tree, const DensePtr& destination) {
  const DensePtr target = target_for(tree.root(), destination);
  Statement statement(tree, destination->layout, *destination);
  statement.lowering().dense_into(tree.root(), {target});
  try {
    statement.run(target.get());
  } catch (const SingularError&) {
    // If the solve wrote the result, the other blocks' solutions are kept.
    if (target != destination && target->buffer) *destination = *target;
    throw;
  }
  if (target != destination) *destination = *target;
}

void evaluate(const Tree& tree, const BlocksPtr& destination) {
  const BlocksPtr target = target_for(tree.root(), destination);
  Statement statement(tree, destination->layout, *destination);
  statement.lowering().dense_into(tree.root(), {target->values});
  statement.run(target->values.get());
  if (target != destination) *destination = *target;
}

void evaluate(const Tree& tree, const SparsePtr& destination) {
  Statement statement(tree, first_layout(tree), *destination);
  const DensePtr in_place = statement.lowering().sparse_into(tree.root(), destination);
  statement.run(in_place.get());
  if (in_place) destination->layouts->values_changed(statement.device());
}

void evaluate_selected(const Tree& tree, const DensePtr& destination, const Selection& rows,
                       const Selection& cols, bool adds) {
  // An empty vector's state may not have its one column.
  const Selections chosen{rows.within(destination->rows, "row"),
                          cols.within(tree.root().kind == Kind::vector ? 1 : destination->cols, "column")};
  Statement statement(tree, destination->layout, *destination, chosen);
  statement.lowering().scatter_into(tree.root(), destination, chosen.rows, chosen.cols, adds);
  statement.run(destination.get());
}

void evaluate_and_reduce(const Tree& tree, const DensePtr& destination, ReduceOp op, const DensePtr& partner,
                         const DensePtr& scalar) {
  Statement statement(tree, destination->layout, *destination, *scalar, partner ? *partner : *destination);
  statement.lowering().dense_into(tree.root(), {destination});
  statement.run_and_reduce({destination, op, scalar, {partner}});
}

DensePtr reduce(const Tree& tree, ReduceOp op, DType result_type) {
  DensePtr result = dense_shape(result_type, 1, 1);
  Statement statement(tree, first_layout(tree));
  statement.lowering().reduce_into(tree.root(), op, result);
  statement.run(nullptr);
  return result;
}

std::string explain(const Tree& tree, const DensePtr& destination) {
  const DensePtr target = target_for(tree.root(), destination);
  Statement statement(tree, destination->layout, *destination);
  statement.lowering().dense_into(tree.root(), {target});
  return statement.explain(target.get());
}

std::string explain(const Tree& tree, const BlocksPtr& destination) {
  const BlocksPtr target = target_for(tree.root(), destination);
  Statement statement(tree, destination->layout, *destination);
  statement.lowering().dense_into(tree.root(), {target->values});
  return statement.explain(target->values.get());
}

std::string explain(const Tree& tree, const SparsePtr& destination) {
  Statement statement(tree, first_layout(tree), *destination);
  statement.lowering().sparse_into(tree.root(), destination);
  return statement.explain(destination->values.get());
}

void add_buffers(Participants& participants, const BlockFactors& factors) {
  participants.add(factors.flags.failed);
  participants.add(factors.shape->tables);
  for (const BinFactors& bin : factors.bins) {
    participants.add(bin.lu);
    participants.add(bin.rows);
  }
}

std::shared_ptr<BlockFactors> no_factors(DType dtype) {
  return std::make_shared<BlockFactors>(BlockFactors{dtype, uniform_blocks(0, 0), {}, {}});
}

void factor_blocks(const Tree& tree, const SolvePayload& use, const std::shared_ptr<BlockFlags>& status) {
  BlockFactors& kept = *use.factors;
  Statement statement(tree, Layout::row_major, kept, DenseState{.buffer = status ? status->failed : nullptr});
  // Without a status a singular block throws, so the kept factors aren't touched until that is ruled out.
  const std::shared_ptr<BlockFactors> target = status ? use.factors : no_factors(kept.dtype);
  statement.lowering().factor_into(tree.root(), target, {use.transposed, use.conjugated}, status);
  statement.run(nullptr);
  if (status) return;
  if (!kept.flags.failed || !(*kept.shape == *target->shape)) {
    kept = *target;
    return;
  }
  Device& device = statement.device();
  device.fill_bytes(kept.flags.failed->data(), 0, kept.flags.count);
  for (std::size_t number = 0; number < kept.bins.size(); ++number) {
    const BlockBin& bin = kept.shape->bins[number];
    const Index rows = bin.count * bin.size;
    device.copy(kept.bins[number].lu->data(), target->bins[number].lu->data(),
                rows * bin.size * size_of(kept.dtype));
    device.copy(kept.bins[number].rows->data(), target->bins[number].rows->data(),
                rows * Index{sizeof(std::int32_t)});
  }
}

}  // namespace lacuna::detail
