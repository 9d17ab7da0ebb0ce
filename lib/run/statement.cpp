#include "run/statement.hpp"

#include "device/profiler.hpp"
#include "device/recording.hpp"
#include "device/rehearsal.hpp"
#include "run/bind.hpp"
#include "run/statement_log.hpp"
#include "storage/assembly.hpp"
#include "storage/block_factors.hpp"

namespace lacuna::detail {
namespace {

/// Arrays and matrices are in the frame, and so are left out here.
void add_payload(QueueSet& queues, const Payload& payload) {
  if (const auto* chosen = std::get_if<Selections>(&payload)) {
    add_buffers(queues, chosen->rows);
    add_buffers(queues, chosen->cols);
  } else if (const auto* matrix = std::get_if<OperatorPtr>(&payload)) {
    queues.add((*matrix)->home);
    if (Recording* capture = Recording::active()) capture->keep(*matrix);
  } else if (const auto* assembly = std::get_if<AssemblyPtr>(&payload)) {
    queues.add((*assembly)->sources.buffer);
  } else if (const auto* solve = std::get_if<SolvePayload>(&payload)) {
    if (solve->factors) add_buffers(queues, *solve->factors);
    if (solve->status) queues.add(solve->status->failed);
  }
}

void submit(Device& device, const BoundStep& bound) {
  std::visit([&](const auto& work) { device.submit(work); }, bound);
}

/// The user's code may change lent memory, or what a functor refers to, between two statements, and no
/// recording would see it.
bool may_use_host_state(const Frame& frame) {
  const auto is_lent = [](const DensePtr* array) { return (*array)->buffer && (*array)->buffer->is_lent(); };
  const auto may_refer = [](const TreeNode& node) {
    const auto* formula = std::get_if<CompiledMapPtr>(&node.payload);
    return formula != nullptr && (*formula)->state.size() >= sizeof(void*);
  };
  return !frame.device().is_cuda() && (std::ranges::any_of(frame.dense_operands(), is_lent) ||
                                       std::ranges::any_of(frame.tree().nodes(), may_refer));
}

/// Names the tasks that are recorded while it lives.
class Labelled {
 public:
  Labelled(const Device& device, TaskLabel label)
      : capture_(device.recording()), outer_(std::exchange(capture_->label, std::move(label))) {}
  Labelled(const Device& device, const PlannedStep& planned) : capture_(device.recording()) {
    if (capture_ == nullptr) return;
    const auto* routine = std::get_if<Routine>(&planned.step);
    outer_ = std::exchange(
        capture_->label, {planned.name, routine != nullptr && !capture_->is_internal() ? routine->why : ""});
  }
  Labelled(const Labelled&) = delete;
  Labelled& operator=(const Labelled&) = delete;
  ~Labelled() {
    if (capture_ != nullptr) capture_->label = std::move(outer_);
  }

 private:
  Recording* capture_;
  TaskLabel outer_;
};

}  // namespace

QueueSet Statement::queues() const {
  QueueSet queues(frame.device());
  for (const DensePtr* array : frame.dense_operands()) queues.add((*array)->buffer);
  for (const SparsePtr* matrix : frame.sparse_operands()) add_buffers(queues, **matrix);
  for (const TreeNode& node : frame.tree().nodes()) {
    add_payload(queues, node.payload);
    if (node.block_shape) queues.add(node.block_shape->tables);
  }
  for (const Payload& payload : frame.added_payloads()) add_payload(queues, payload);
  return queues;
}

void Statement::lock_queues() {
  queue_lock_.emplace(queues());
  // A foreign capture is noticed only by the lock, and must keep the operands too.
  if (const Recording* capture = Recording::active(); capture != nullptr && capture->is_foreign()) queues();
}

const PlanPtr& Statement::plan() {
  if (plan_) return plan_;
  lock_queues();
  plan_ = context_.plans.plan(frame, goal);
  frame.make_room(plan_->dense_slots, plan_->sparse_slots);
  return plan_;
}

void Statement::run(const RecentPasses::Operands* operands) {
  Recording* capture = frame.device().recording();
  if (Rehearsal* rehearsal = Rehearsal::active(); rehearsal != nullptr && may_use_host_state(frame))
    rehearsal->note_host_work();
  if (capture == nullptr) return run_steps(operands);
  {
    const StatementLog::Nested nested;
    capture->kind() == CaptureKind::explanation ? explain_steps(*capture) : run_steps(operands);
  }
  StatementLog::note(frame, goal);
}

/// A statement that can't be recorded is listed with its plan, and the explanation goes on.
void Statement::explain_steps(Recording& explanation) {
  try {
    run_steps(nullptr);
  } catch (const DeviceError&) {
    const auto refusal = explanation.take_refusal();
    if (!refusal) throw;
    const Labelled labelled(frame.device(), {"statement", plan_ ? describe_plan(*plan_, &frame) : ""});
    explanation.add_waiting(refusal->what, {});
    for (const DensePtr* array : frame.dense_operands()) {
      if (!(*array)->buffer && (*array)->rows > 0) allocate(frame.device(), **array);
    }
  }
}

void Statement::run_steps(const RecentPasses::Operands* operands) {
  const std::span<const PlannedStep> steps = plan()->steps;
  if (steps.empty()) return;
  constexpr std::size_t usual_steps = 6;
  Arena<usual_steps * sizeof(BoundStep)> arena;
  // If only the last step writes the destination, each step can run as soon as it is bound.
  const std::size_t singly = plan_->first_write + 1 == steps.size() ? steps.size() : plan_->first_write;
  for (const PlannedStep& planned : steps.first(singly)) {
    const ProfilerRange range(planned.name);
    const Labelled labelled(frame.device(), planned);
    BoundStep bound;
    bind_step(planned.step, frame, arena.get(), bound);
    submit(frame.device(), bound);
    if (operands != nullptr) context_.recent.offer(*operands, *plan_, bound);
    for (const AnySlot& temporary : planned.last_uses) frame.release(temporary);
  }
  const std::span<const PlannedStep> rest = steps.subspan(singly);
  if (rest.empty()) return;
  // The first step's range covers the binding of all, since a last step may do its work then.
  std::optional<ProfilerRange> range(rest.front().name);
  std::pmr::vector<BoundStep> bound(rest.size(), arena.get());
  for (std::size_t k = 0; k < rest.size(); ++k) {
    const Labelled labelled(frame.device(), rest[k]);
    bind_step(rest[k].step, frame, arena.get(), bound[k]);
  }
  for (std::size_t k = 0; k < rest.size(); ++k) {
    if (k > 0) range.emplace(rest[k].name);
    const Labelled labelled(frame.device(), rest[k]);
    submit(frame.device(), bound[k]);
  }
}

std::string Statement::explain() {
  lock_queues();
  return "plan for " + frame.device().info().name + ", " + describe_plan(plan_for(frame, goal), &frame);
}

}  // namespace lacuna::detail
