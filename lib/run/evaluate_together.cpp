// Runs several vector statements as one pass with several outputs.
#include <deque>

#include "device/profiler.hpp"
#include "lacuna/run/evaluate.hpp"
#include "run/bind.hpp"
#include "run/statement.hpp"

namespace lacuna::detail {
namespace {

void aim(Statement& statement, const VectorStatement& given) {
  Frame& frame = statement.frame;
  statement.goal = {.layout = given.destination->layout,
                    .destination = frame.add_destination(given.destination),
                    .reduce = given.reduce,
                    .scalar = given.scalar ? frame.add(given.scalar) : -1,
                    .partner = given.partner ? frame.add(given.partner) : -1};
}

bool is_plain_sum(const Plan& plan) {
  const auto* step = plan.steps.size() == 1 ? std::get_if<LinearStep>(&plan.steps.front().step) : nullptr;
  return step != nullptr && !step->product && !step->entries;
}

/// Whether the other statement, which has these operands, meets the writer's results only at the same
/// element.
bool may_interleave(const VectorStatement& writer, std::span<const DensePtr* const> operands) {
  const DenseState& out = *writer.destination;
  return std::all_of(operands.begin(), operands.end(), [&](const DensePtr* held) {
    const DensePtr& operand = *held;
    const bool is_same =
        operand->data == out.data && operand->rows == out.rows && operand->row_stride == out.row_stride;
    return (is_same || !overlap(*operand, out)) && !(writer.scalar && overlap(*operand, *writer.scalar));
  });
}

/// False if they don't allow it, and then nothing has run.
bool run_as_one_pass(std::span<const VectorStatement> given) {
  if (given.size() < 2 || given.size() > StagedPass::capacity) return false;
  const DenseState& first = *given.front().destination;
  std::deque<Statement> statements;
  for (const VectorStatement& one : given) {
    if (one.destination->dtype != first.dtype || one.destination->rows != first.rows) return false;
    aim(statements.emplace_back(*one.tree), one);
  }
  for (std::size_t writer = 0; writer < given.size(); ++writer) {
    for (std::size_t other = 0; other < given.size(); ++other) {
      if (other != writer && !may_interleave(given[writer], statements[other].frame.dense_operands()))
        return false;
    }
  }
  for (Statement& statement : statements) {
    if (!is_plain_sum(statement.plan())) return false;
  }
  const ProfilerRange range("pass with several outputs");
  StagedPass staged{first.dtype, first.rows};
  Workspace workspace;
  for (Statement& statement : statements) {
    BoundStep step;
    bind_step(statement.plan().steps.front().step, statement.frame, std::pmr::get_default_resource(), step);
    const auto& bound = std::get<BoundPass>(step);
    staged.stages[staged.count++] = {std::get<LinearTerms>(bound.epilogue), bound.pass.sink};
    if (bound.workspace.buffer) workspace = bound.workspace;
  }
  Backend& backend = current_backend();
  backend.device().submit(
      [&passes = backend.passes(), staged, workspace] { passes.staged(staged, workspace); });
  return true;
}

}  // namespace

void evaluate_together(std::span<const VectorStatement> statements) {
  if (run_as_one_pass(statements)) return;
  for (const VectorStatement& given : statements) {
    Statement statement(*given.tree);
    aim(statement, given);
    statement.run();
  }
}

}  // namespace lacuna::detail
