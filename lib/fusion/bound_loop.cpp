#include "fusion/bound_loop.hpp"

#include "run/context_state.hpp"

namespace lacuna::detail {
namespace {

/// Whether its kernel does nothing once a Guard says so.
bool heeds_guard(const RecordedTask& task) {
  if (task.task.target<BoundSweep>() != nullptr) return true;
  const auto* bound = task.task.target<BoundPass>();
  if (bound == nullptr || bound->entries || bound->pass.extent.cols != 1) return false;
  const auto* function = std::get_if<MapFunction>(&bound->epilogue);
  return !std::holds_alternative<Spmm>(bound->pass.product) && (function == nullptr || !function->computed);
}

}  // namespace

void run_tasks(const Recording& recording) {
  for (const RecordedTask& each : recording.tasks()) each.task();
}

void BoundLoop::operator()() const {
  Device& device = body->device();
  const auto* condition = static_cast<const double*>(running->data);
  if (runs == Runs::as_one_kernel) return kernels->resident(*resident);
  if (runs == Runs::in_graph)
    return device.repeat(
        {condition, [this] { run_tasks(*body); }, copies, static_cast<int*>(memory.front()->data())});
  run_from_host();
}

void BoundLoop::run_from_host() const {
  while (body->device().read(static_cast<const double*>(running->data)) != 0) run_tasks(*body);
}

BoundLoop bind_loop(std::shared_ptr<const Recording> body, DensePtr running) {
  BoundLoop loop{std::move(body), std::move(running)};
  const std::vector<RecordedTask>& tasks = loop.body->tasks();
  loop.kernels = &current_backend().passes();
  loop.memory = {loop.body->device().allocate(1, sizeof(int))};
  if (std::ranges::any_of(tasks, [](const RecordedTask& task) { return task.waits_to != nullptr; })) {
    loop.runs = BoundLoop::Runs::from_host;
  } else if (make_resident(loop)) {
    loop.runs = BoundLoop::Runs::as_one_kernel;
  } else if (std::ranges::all_of(tasks, heeds_guard)) {
    // On an H100, pdhg/1500 takes 193 us with one copy, 188 with 16 kernels in a turn, and 187 with 32 or 64.
    constexpr Index kernels_per_turn = 32;
    loop.copies = static_cast<int>(ceil_div(kernels_per_turn, std::ssize(tasks)));
  }
  return loop;
}

}  // namespace lacuna::detail
