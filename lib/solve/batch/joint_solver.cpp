// Sends all members through the kernels, each of which takes those that are at its stage.
#include "run/context_state.hpp"
#include "solve/batch/kernels.hpp"
#include "solve/batch/solvers.hpp"

namespace lacuna::detail::batch {
namespace {

BatchIteration iteration_for(const DeviceInfo& device, const Batch& batch, const Elimination& elimination,
                             const MethodChoice& method) {
  const BatchedForm form = method.descriptor->batched;
  const double tolerance = method.options.rtol.value_or(batch.is_single() ? 1e-7 : 1e-10);
  const double as_long_as_factors = 4 * elimination.operations / greater(batch.entries, 1);
  if (form == BatchedForm::cg || form == BatchedForm::bicgstab) {
    const Index most =
        method.options.max_iterations.value_or(static_cast<Index>(greater(as_long_as_factors, 500.0)));
    return {form == BatchedForm::cg, tolerance, static_cast<int>(lesser<Index>(most, 0x7fffffff)), 0};
  }
  constexpr double least_operations_per_entry = 16;
  if (form == BatchedForm::factors || elimination.operations <= least_operations_per_entry * batch.entries ||
      !iteration_fits_on_chip(device, batch))
    return {};
  // BiCGSTAB takes about 9 / sqrt(margin) iterations on a grid.
  const double most = lesser(as_long_as_factors, 1000.0);
  return {false, tolerance, static_cast<int>(most), 81 / (most * most)};
}

/// The kernels' arguments, with the memory that they refer to. Copies share that.
class Pipeline {
 public:
  Pipeline(AnalysisPtr given_analysis, EliminationPtr given_elimination, const SparseState& members,
           const MethodChoice& method)
      : device(current_device()),
        analysis(std::move(given_analysis)),
        elimination(std::move(given_elimination)),
        stages(device.array<Stage>(members.members)),
        margins(device.array<float>(members.members)),
        batch{members.values->data,
              members.dtype(),
              members.members,
              analysis->structure.size(),
              analysis->structure.entries(),
              analysis->structure.rows.on_device(),
              analysis->structure.cols.on_device(),
              stages.data(),
              margins.data()},
        shape(elimination_shape(device, batch, *elimination)),
        iteration(iteration_for(device.info(), batch, *elimination, method)) {}

  Index factor_bytes() const {
    return ceil_div(batch.count, shape.lanes) * shape.lanes * elimination->entries *
           size_of(widened(batch.dtype));
  }

  /// With `failed`, it gives the verdicts. `given` is null for an update.
  Task task(const BufferPtr& failed, const MemberSides* given, bool may_wait) const {
    Device& queue = current_device();
    Batch own = batch;
    own.failed = failed ? static_cast<std::uint8_t*>(failed->data()) : nullptr;
    const Sides sides = given != nullptr
                            ? Sides{given->parts, own.is_single(), given->transposed, given->conjugated}
                            : Sides{};
    void* kept = factors ? factors->data() : nullptr;
    const Array<Rescued> rescued = queue.array<Rescued>(may_wait ? 1 : 0);
    // Enough that all of a batch of small members can take their own pivots at a fair speed.
    constexpr Index least_room = Index{64} << 20;
    std::vector<Task> tasks{[=, &queue, memory = *this] {
      if (may_wait) queue.fill_bytes(rescued.data(), 0xff, sizeof(Rescued));
    }};
    if (failed) tasks.push_back(screen_members(queue, own, iteration));
    if (iteration.most_iterations > 0 && (given != nullptr || iteration.least_margin == 0))
      tasks.push_back(iterate_members(queue, own, iteration, sides));
    tasks.push_back(eliminate_members(queue, own, *elimination, shape, kept, sides));
    tasks.push_back(pivot_members(queue, own, analysis->structure, greater(least_room, factor_bytes() / 4),
                                  sides, rescued.data()));
    if (may_wait) {
      tasks.emplace_back([&queue, rescued, shared = analysis, count = own.count] {
        const Rescued found = queue.read(rescued.data());
        if (2 * Index{found.less_one + 1} > count) shared->suggest(found.first);
      });
    }
    return in_sequence(std::move(tasks));
  }

  Device& device;
  AnalysisPtr analysis;
  EliminationPtr elimination;
  Array<Stage> stages;
  Array<float> margins;
  BufferPtr values;   // Null if they are the statement's own.
  BufferPtr factors;  // Null if they aren't kept.
  Batch batch;
  TeamShape shape;
  BatchIteration iteration;
};

/// It keeps a copy of the values, to refine and to iterate with.
class JointSolver final : public MemberSolver {
 public:
  JointSolver(const Pipeline& pipeline, PatternPtr pattern) : pattern_(std::move(pattern)), kept_(pipeline) {
    kept_.batch.stages = (kept_.stages = kept_.device.array<Stage>(kept_.batch.count)).data();
    kept_.batch.margins = (kept_.margins = kept_.device.array<float>(kept_.batch.count)).data();
    kept_.values = kept_.device.allocate(kept_.batch.count * kept_.batch.entries, size_of(kept_.batch.dtype));
    kept_.factors = kept_.device.allocate(kept_.factor_bytes(), 1);
    kept_.batch.values = kept_.values->data();
  }

  bool fits(const SparseState& members) const override {
    // A graph may refer to its memory, which other pivots would replace.
    return members.pattern == pattern_ && members.members == kept_.batch.count &&
           (is_recorded_ || kept_.analysis->elimination(current_device(), members) == kept_.elimination);
  }

  Task update(const SparseState& members, const BufferPtr& failed, bool may_wait) override {
    Device& device = note_use();
    return
        [&device, to = kept_.values, from = *members.values, rest = kept_.task(failed, nullptr, may_wait)] {
          device.copy(to->data(), from.data, to->owned_bytes());
          rest();
        };
  }

  Task solve(const MemberSides& sides) override {
    Device& device = note_use();
    Pipeline own = kept_;
    own.stages = device.array<Stage>(own.batch.count);
    own.batch.stages = own.stages.data();
    return [&device, to = own.stages, from = kept_.stages, rest = own.task(nullptr, &sides, false)] {
      device.copy(to.data(), from.data(), from.size * Index{sizeof(Stage)});
      rest();
    };
  }

  std::shared_ptr<MemberSolver> spare() const override {
    if (!is_recorded_) return nullptr;
    const auto made = std::make_shared<JointSolver>(kept_, pattern_);
    made->is_recorded_ = true;
    return made;
  }

  bool copy_from(const MemberSolver& other) override {
    const auto* same = dynamic_cast<const JointSolver*>(&other);
    if (!is_recorded_ || same == nullptr || same->kept_.elimination != kept_.elimination ||
        same->kept_.batch.count != kept_.batch.count)
      return false;
    const auto copy = [](const BufferPtr& to, const BufferPtr& from) {
      current_device().copy(to->data(), from->data(), from->owned_bytes());
    };
    copy(kept_.values, same->kept_.values);
    copy(kept_.factors, same->kept_.factors);
    copy(kept_.stages.buffer, same->kept_.stages.buffer);
    copy(kept_.margins.buffer, same->kept_.margins.buffer);
    return true;
  }

  void add_buffers(QueueSet& queues) const override { queues.add(pattern_->device()); }

  std::string describe() const override {
    const BatchIteration& iteration = kept_.iteration;
    return text(kept_.batch.count, " sparse blocks of ", kept_.batch.size, " rows: ",
                iteration.most_iterations == 0 ? ""
                : iteration.is_cg              ? "CG, or else "
                                               : "BiCGSTAB, or else ",
                "LU with shared pivots and ", kept_.elimination->entries, " entries",
                kept_.shape.is_on_chip ? ", on the chip" : "");
  }

 private:
  Device& note_use() {
    is_recorded_ = is_recorded_ || current_device().recording() != nullptr;
    return current_device();
  }

  PatternPtr pattern_;
  Pipeline kept_;
  bool is_recorded_ = false;
};

}  // namespace

std::shared_ptr<MemberSolver> joint_solver(const AnalysisPtr& analysis, const EliminationPtr& elimination,
                                           const SparseState& members, const MethodChoice& method) {
  return std::make_shared<JointSolver>(Pipeline(analysis, elimination, members, method), members.pattern);
}

Task solve_jointly(const AnalysisPtr& analysis, const EliminationPtr& elimination, const SparseState& members,
                   const MemberSides& sides, const BufferPtr& failed, bool may_wait) {
  return Pipeline(analysis, elimination, members, {}).task(failed, &sides, may_wait);
}

}  // namespace lacuna::detail::batch
