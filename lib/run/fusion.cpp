// A reduction joins the pass that has just written its operand. Between products, sums of vectors and steps
// on Scalars are dealt to as few kernels as their dependences allow.
#include "run/fusion.hpp"

#include <algorithm>

#include "run/pass_effects.hpp"

namespace lacuna::detail {
namespace {

/// The producer with the other pass's reduction, if that only reduces the producer's result.
std::optional<BoundPass> with_reduction(const BoundPass& producer, const BoundPass& reducer) {
  const Pass& pass = producer.pass;
  const auto* terms = std::get_if<LinearTerms>(&reducer.epilogue);
  if (terms == nullptr || !effects_of(reducer) || reducer.pass.sink.array.data != nullptr ||
      pass.sink.reduction.op != ReduceOp::none || producer.entries || pass.extent.cols != 1 ||
      pass.extent.rows != reducer.pass.extent.rows || pass.extent.rows <= 1 ||
      pass.dtype != reducer.pass.dtype)
    return std::nullopt;
  auto [weight, source] = terms->terms[0];
  if (terms->count != 1 || terms->has_scale || weight.scalar != nullptr ||
      !(weight.host.wide == Complex<double>{1, 0}))
    return std::nullopt;
  const Elements result = vector_in(pass, pass.sink.array);
  Reduction reduction = reducer.pass.sink.reduction;
  if (vector_in(pass, source) != result && reduction.partner.data != nullptr && source.data != nullptr) {
    std::swap(source, reduction.partner);
    reduction.op = reduction.op == ReduceOp::dot ? ReduceOp::dot_reversed : ReduceOp::dot;
  }
  const Elements partner = vector_in(pass, reduction.partner);
  if (vector_in(pass, source) != result || source.conjugated ||
      (partner != result && partner.overlaps(result)))
    return std::nullopt;
  BoundPass joined = producer;
  joined.pass.sink.reduction = reduction;
  joined.workspace = joined.kernels->workspace_for(joined.pass);
  return joined;
}

/// The cell with these elements, which is added if need be.
std::int8_t cell_for(ScalarSteps& steps, const Elements& scalar, bool is_written) {
  if (scalar.first == nullptr) return -1;
  int number = 0;
  while (number < steps.cell_count && steps.cells[number].address != scalar.first) ++number;
  if (number == steps.cell_count)
    steps.cells[steps.cell_count++] = {const_cast<char*>(scalar.first), scalar.dtype, !is_written, false};
  steps.cells[number].is_written |= is_written;
  return static_cast<std::int8_t>(number);
}

/// Passes that follow each other, and the kernel that each is dealt to.
class Schedule {
 public:
  // Each pass is compared with all before it, so a long run is scheduled in parts.
  static constexpr std::size_t most_passes = 64;

  std::size_t size() const { return passes_.size(); }

  /// To the first kernel that can take it.
  void add(PassEffects pass) {
    int kernel = 0;
    for (const Dealt& earlier : passes_) {
      const Ordering ordering = ordering_of(earlier.pass, pass);
      if (ordering != Ordering::none)
        kernel = greater(kernel, earlier.kernel + (ordering == Ordering::later_kernel ? 1 : 0));
    }
    while (!has_room(kernel, pass)) ++kernel;
    kernel_count_ = greater(kernel_count_, kernel + 1);
    passes_.push_back({std::move(pass), kernel});
  }

  void move_to(std::vector<Task>& tasks) {
    for (std::size_t number = passes_.size(); number-- > 0;) delay_if_it_pays(number);
    for (int kernel = 0; kernel < kernel_count_; ++kernel) {
      if (Task task = task_for(kernel)) tasks.push_back(std::move(task));
    }
    *this = {};
  }

 private:
  struct Dealt {
    PassEffects pass;
    int kernel;
  };

  bool has_room(int kernel, const PassEffects& pass) const {
    const Pass& own = pass.bound->pass;
    int alike = 0;
    for (const Dealt& other : passes_) {
      if (other.kernel != kernel) continue;
      // A Scalar's cell has one type, so steps that view it as different types can't share a kernel.
      if (other.pass.step && has_other_view(other.pass, pass)) return false;
      if (pass.step && has_other_view(pass, other.pass)) return false;
      if (other.pass.step.has_value() != pass.step.has_value()) continue;
      const Pass& theirs = other.pass.bound->pass;
      if (!pass.step && (theirs.dtype != own.dtype || theirs.extent.rows != own.extent.rows)) return false;
      ++alike;
    }
    return alike < (pass.step ? ScalarSteps::capacity : StagedPass::capacity);
  }

  static bool has_other_view(const PassEffects& step, const PassEffects& other) {
    return std::ranges::any_of(step.reads, [&](const Elements& a) {
      return std::ranges::any_of(other.reads, [&](const Elements& b) { return a.overlaps(b) && a != b; });
    });
  }

  /// How many of the vectors that the pass reads are used by the kernel's other passes.
  std::ptrdiff_t shared_vectors(const Dealt& dealt, int kernel) const {
    return std::ranges::count_if(dealt.pass.reads, [&](const Elements& read) {
      return !read.is_scalar && read.first != nullptr &&
             std::ranges::any_of(passes_, [&](const Dealt& other) {
               return &other != &dealt && other.kernel == kernel &&
                      std::ranges::count(other.pass.reads, read) +
                              std::ranges::count(other.pass.writes, read) >
                          0;
             });
    });
  }

  /// In CG, this moves x += alpha * p into the pass that makes the next p, so that p is read once.
  void delay_if_it_pays(std::size_t number) {
    Dealt& dealt = passes_[number];
    int latest = kernel_count_ - 1;
    for (const Dealt& later : std::span(passes_).subspan(number + 1)) {
      const Ordering ordering = ordering_of(dealt.pass, later.pass);
      if (ordering != Ordering::none)
        latest = lesser(latest, later.kernel - (ordering == Ordering::later_kernel ? 1 : 0));
    }
    for (int kernel = dealt.kernel + 1; kernel <= latest; ++kernel) {
      if (has_room(kernel, dealt.pass) && shared_vectors(dealt, kernel) > shared_vectors(dealt, dealt.kernel))
        dealt.kernel = kernel;
    }
  }

  Task task_for(int kernel) const {
    StagedPass staged;
    const BoundPass* last = nullptr;
    for (const auto& [pass, own_kernel] : passes_) {
      if (own_kernel != kernel) continue;
      last = pass.bound;
      if (const auto& step = pass.step) {
        ScalarSteps& steps = staged.before;
        const std::int8_t first = cell_for(steps, step->operands[0], false);
        const std::int8_t second = cell_for(steps, step->operands[1], false);
        steps.steps[steps.count++] = {
            step->op, step->type, cell_for(steps, step->result, true), {first, second}, step->number};
      } else {
        staged.dtype = last->pass.dtype;
        staged.size = last->pass.extent.rows;
        staged.stages[staged.count++] = {std::get<LinearTerms>(last->epilogue), last->pass.sink};
      }
    }
    if (last == nullptr) return {};
    if (staged.count + staged.before.count == 1) return *last;
    const Workspace workspace = last->kernels->workspace_for({staged.dtype, {}, {{}, {ReduceOp::sum}}, {}});
    return [&kernels = *last->kernels, staged, workspace] { kernels.staged(staged, workspace); };
  }

  std::vector<Dealt> passes_;
  int kernel_count_ = 0;
};

std::vector<Task> with_joined_reductions(const std::vector<Task>& tasks) {
  std::vector<Task> joined;
  for (const Task& task : tasks) {
    const auto* producer = joined.empty() ? nullptr : joined.back().target<BoundPass>();
    const auto* reducer = task.target<BoundPass>();
    const auto both =
        producer != nullptr && reducer != nullptr ? with_reduction(*producer, *reducer) : std::nullopt;
    if (both) joined.pop_back();
    joined.push_back(both ? Task(*both) : task);
  }
  return joined;
}

}  // namespace

std::vector<Task> fuse_passes(const std::vector<Task>& tasks) {
  std::vector<Task> fused;
  Schedule schedule;
  const std::vector<Task> joined = with_joined_reductions(tasks);
  for (const Task& task : joined) {
    const auto* bound = task.target<BoundPass>();
    std::optional<PassEffects> effects = bound != nullptr ? effects_of(*bound) : std::nullopt;
    if (!effects || schedule.size() == Schedule::most_passes) schedule.move_to(fused);
    effects ? schedule.add(std::move(*effects)) : fused.push_back(task);
  }
  schedule.move_to(fused);
  if (fused.size() == tasks.size()) fused.clear();
  return fused;
}

}  // namespace lacuna::detail
