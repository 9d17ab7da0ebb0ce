// A reduction joins the pass that has just written its operand. The other passes on vectors and Scalars are
// then dealt to sweeps, between the tasks whose work is unknown.
#include "fusion/fusion.hpp"

#include "fusion/sweep_writer.hpp"
#include "run/context_state.hpp"

namespace lacuna::detail {
namespace {

using RecordedTasks = std::vector<RecordedTask>;

void add_places(RecordedTask& to, const RecordedTask& from) {
  to.places.insert(to.places.end(), from.places.begin(), from.places.end());
}

/// The producer with the other pass's reduction, if that only reduces the producer's result.
std::optional<BoundPass> with_reduction(const BoundPass& producer, const BoundPass& reducer) {
  const Pass& pass = producer.pass;
  const auto* terms = std::get_if<LinearTerms>(&reducer.epilogue);
  const auto is_on_vector = [&](const BoundPass& bound) {
    return !bound.entries && bound.pass.extent.cols == 1 && bound.pass.extent.rows == pass.extent.rows;
  };
  if (terms == nullptr || reducer.pass.has_product() || reducer.pass.sink.array.data != nullptr ||
      pass.sink.reduction.op != ReduceOp::none || !is_on_vector(producer) || !is_on_vector(reducer) ||
      pass.extent.rows <= 1 || pass.dtype != reducer.pass.dtype)
    return std::nullopt;
  auto [weight, source] = terms->terms[0];
  if (terms->count != 1 || terms->has_scale || weight.scalar != nullptr ||
      !(weight.host.wide == Complex<double>{1, 0}))
    return std::nullopt;
  const auto elements = [&](const Strided& array) { return vector_in(pass, array, pass.dtype); };
  const Elements result = elements(pass.sink.array);
  Reduction reduction = reducer.pass.sink.reduction;
  if (elements(source) != result && reduction.partner.data != nullptr && source.data != nullptr) {
    std::swap(source, reduction.partner);
    reduction.op = reduction.op == ReduceOp::dot ? ReduceOp::dot_reversed : ReduceOp::dot;
  }
  const Elements partner = elements(reduction.partner);
  if (elements(source) != result || source.conjugated || (partner != result && partner.overlaps(result)))
    return std::nullopt;
  BoundPass joined = producer;
  joined.pass.sink.reduction = reduction;
  joined.workspace = joined.kernels->workspace_for(joined.pass);
  return joined;
}

RecordedTasks with_joined_reductions(const RecordedTasks& tasks) {
  RecordedTasks joined;
  for (const RecordedTask& next : tasks) {
    const auto* producer = joined.empty() ? nullptr : joined.back().task.target<BoundPass>();
    const auto* reducer = next.task.target<BoundPass>();
    if (const auto both =
            producer != nullptr && reducer != nullptr ? with_reduction(*producer, *reducer) : std::nullopt) {
      joined.back().task = *both;
      add_places(joined.back(), next);
    } else {
      joined.push_back(next);
    }
  }
  return joined;
}

/// Whether the pass ends a product with a formula whose result a sweep is about to read.
bool feeds_sweep(const RecordedTask& task, const RecordedTask& next) {
  const auto* bound = task.task.target<BoundPass>();
  if (bound == nullptr || !bound->pass.has_product() || !std::holds_alternative<MapFunction>(bound->epilogue))
    return false;
  const std::optional<PassCode> first = code_of(task);
  const std::optional<PassCode> second = code_of(next);
  return first && second && first->has_product && !second->has_product && !second->is_scalar &&
         first->type == second->type && std::ranges::count(second->reads, first->writes.front()) > 0;
}

/// A sweep runs a formula faster than a product's kernel, whose threads have one element each. So where one
/// follows anyway, the product is stored, and the formula moves into the sweep. On an H100, pdhg/1500 takes a
/// quarter less time that way.
RecordedTasks with_formulas_in_sweeps(const RecordedTasks& tasks, Recording& recording) {
  RecordedTasks split;
  for (std::size_t k = 0; k < tasks.size(); ++k) {
    split.push_back(tasks[k]);
    if (k + 1 == tasks.size() || !feeds_sweep(tasks[k], tasks[k + 1])) continue;
    BoundPass formula = *tasks[k].task.target<BoundPass>();
    auto& function = std::get<MapFunction>(formula.epilogue);
    const BufferPtr memory =
        recording.device().allocate(formula.pass.extent.rows, size_of(function.compute_type));
    recording.note_allocation(memory);
    const Strided stored{memory->data(), 1, 1};
    BoundPass product = formula;
    product.pass.dtype = function.compute_type;
    product.pass.sink = {stored, {}};
    product.epilogue = LinearTerms{.has_product = true, .alpha = function.alpha};
    function.inputs[std::exchange(function.product_input, -1)] = {stored, {}, function.compute_type};
    formula.pass.product = {};
    split.back().task = product;
    split.push_back({formula, {"element-wise pass"}, tasks[k].places});
  }
  return split;
}

/// One pass has a kernel that is tuned for it. But only a sweep can stop a loop, or leave out a diagonal
/// matrix's indices.
bool keeps_own_kernel(const KernelCode& kernel) {
  const PassCode& first = kernel.passes.front();
  return !kernel.is_sweep ||
         (kernel.passes.size() == 1 && !first.is_scalar && !first.pass()->pass.has_product());
}

/// Whatever the passes leave in `unseen` matters only to each other.
void add_kernels(std::vector<PassCode> passes, std::span<const Buffer* const> unseen, RecordedTasks& tasks) {
  std::vector<KernelCode> kernels = schedule_passes(std::move(passes));
  for (auto kernel = kernels.begin(); kernel != kernels.end(); ++kernel) {
    if (keeps_own_kernel(*kernel)) {
      tasks.push_back(kernel->passes.front().source);
      continue;
    }
    const auto is_dead = [&](const Elements& written) {
      const auto reads_it = [&](const PassCode& code) {
        return std::ranges::any_of(code.reads, [&](const Elements& read) { return read.overlaps(written); });
      };
      return lies_in(written, unseen) &&
             std::none_of(kernel + 1, kernels.end(), [&](const KernelCode& later) {
               return std::ranges::any_of(later.passes, reads_it);
             });
    };
    RecordedTask sweep{{}, {"fused pass"}};
    for (const PassCode& code : kernel->passes) add_places(sweep, code.source);
    sweep.task = write_sweep(current_backend().passes(), std::move(kernel->passes), is_dead);
    tasks.push_back(std::move(sweep));
  }
}

}  // namespace

std::vector<RecordedTask> fuse_tasks(Recording& recording) {
  RecordedTasks fused;
  std::vector<PassCode> passes;
  for (const RecordedTask& task :
       with_formulas_in_sweeps(with_joined_reductions(recording.tasks()), recording)) {
    if (std::optional<PassCode> code = code_of(task)) {
      passes.push_back(std::move(*code));
      continue;
    }
    add_kernels(std::exchange(passes, {}), {}, fused);
    fused.push_back(task);
  }
  add_kernels(std::move(passes), recording.private_buffers(), fused);
  return fused;
}

}  // namespace lacuna::detail
