// Hands each step to the back end, with its operands as raw views.
#include <algorithm>

#include "core/message.hpp"
#include "core/profiler.hpp"
#include "plan/lookups.hpp"
#include "plan/program.hpp"
#include "portable/row_profile.hpp"

namespace lacuna::detail {
namespace {

BlasArray blas_array(const DenseRef& ref) {
  const DenseState& state = *ref.state;
  const bool is_thin = state.rows <= 1 || state.cols <= 1;
  const Layout layout = is_thin                 ? (state.cols <= 1 ? Layout::col_major : Layout::row_major)
                        : state.col_stride == 1 ? Layout::row_major
                                                : Layout::col_major;
  const Index stride =
      is_thin ? greater<Index>(state.rows * state.cols, 1) : greater(state.row_stride, state.col_stride);
  const BlasArray array{state.data, state.rows, state.cols, stride, layout, is_conjugated(ref)};
  return ref.flags.transposed ? array.transposed() : array;
}

/// Builds a Pass, and tracks its arrays so that it can be walked as one vector if they all line up.
class PassBuilder {
 public:
  PassBuilder(Device& device, const Output& output, const std::optional<Product>& product)
      : device_(device), flags_{product && product->transposed, false}, has_product_(product.has_value()) {
    const DenseRef out{output.array, flags_};
    if (output.stores()) allocate(device, *output.array);
    const Strided array = strided(out);
    pass_.dtype = output.array->dtype;
    pass_.extent = {out.rows(), out.cols(), runs_by_columns(array)};
    if (output.stores()) track(pass_.sink.array, {output.array});
    if (output.reduce != ReduceOp::none) {
      allocate(device, *output.scalar);
      const bool has_zeros =
          output.entries_of && output.array->rows < output.entries_of->rows * output.entries_of->cols;
      pass_.sink.reduction = {output.reduce, output.scalar->dtype, has_zeros, output.scalar->data, {}};
      track(pass_.sink.reduction.partner, output.partner);
    }
    if (product) std::visit([&](const auto& left) { attach(*product, left); }, product->left);
  }

  /// `slot` must stay where it is until finish().
  void track(Strided& slot, const DenseRef& ref) {
    if (!ref.state) return;
    slot = strided(ref ^ flags_);
    if (!has_product_) arrays_.push_back(&slot);
  }

  template <class MakeTask>
  Task finish(MakeTask make_task, bool keeps_shape = false) {
    if (pass_.extent.size() == 0 && pass_.sink.reduction.op == ReduceOp::none) return {};
    if (!has_product_ && pass_.extent.cols != 1 && (keeps_shape || !flatten())) note_mixed_layouts();
    Task task = make_task(pass_);
    if (!traversal_.caches && !profile_) return task;
    return [task = std::move(task), caches = traversal_.caches, profile = profile_] { task(); };
  }

 private:
  void attach(const Product& product, const SparseRef& left) {
    traversal_ = traversal_of(device_, *left.state, left.flags.transposed, product.choice);
    Spmv& view = traversal_.view;
    view.values.conjugated = left.flags.conjugated;
    view.x = product.right.state->data;
    if (product.is_spmv()) {
      pass_.product = view;
      return;
    }
    Spmm& spmm = pass_.product.emplace<Spmm>(
        Spmm{view.csr, view.values, strided(product.right), view.matrix_type, product.method, view.sliced});
    if (!device_.info().is_gpu || view.sliced.slices != nullptr) return;
    profile_ = row_profile_of(traversal_.pattern);
    spmm.tile_columns = profile_->tile_columns.data();
    if (spmm.method != SpmmMethod::rows) return;
    spmm.chunks = profile_->chunks.data();
    spmm.chunk_count = profile_->chunks.size;
  }

  void attach(const Product& product, const BlocksRef& left) {
    const BlocksState& blocks = *left.state;
    pass_.product = BlockProduct{blocks.shape->index,
                                 blocks.values->data,
                                 left.flags.transposed ? flipped(blocks.layout) : blocks.layout,
                                 left.flags.conjugated,
                                 strided(product.right),
                                 blocks.values->dtype};
  }

  static void attach(const Product& /*product*/, const DenseRef& /*left*/) {
    throw std::logic_error("a dense product was planned for a kernel of ours");
  }

  bool flatten() {
    const Extent extent = pass_.extent;
    for (const bool by_columns : {false, true}) {
      const auto lines_up = [&](const Strided* array) {
        return (extent.rows <= 1 || array->row_stride == (by_columns ? 1 : extent.cols)) &&
               (extent.cols <= 1 || array->col_stride == (by_columns ? extent.rows : 1));
      };
      if (!std::all_of(arrays_.begin(), arrays_.end(), lines_up)) continue;
      for (Strided* array : arrays_) array->row_stride = 1;
      pass_.extent = {extent.size(), 1};
      return true;
    }
    return false;
  }

  void note_mixed_layouts() {
    const Extent extent = pass_.extent;
    const auto runs_across = [&](const Strided* array) {
      return runs_by_columns(*array) != extent.by_columns;
    };
    // A thin array's neighbouring lines are read by the same warp anyway.
    constexpr Index thin = 8;
    pass_.extent.mixed_layouts =
        lesser(extent.rows, extent.cols) > thin && std::any_of(arrays_.begin(), arrays_.end(), runs_across);
  }

  Device& device_;
  Flags flags_;
  bool has_product_;
  Pass pass_;
  Traversal traversal_;
  std::shared_ptr<const RowProfile> profile_;
  std::vector<Strided*> arrays_;
};

/// A temporary that holds a sparse matrix's values learns its size from the arrays it is computed from.
void inherit_size(const Output& output, const DenseRef& input) {
  if (input.state && !output.array->buffer && output.array->cols == 1) output.array->rows = input.rows();
}

Task prepare(const LinearStep& step, Backend& backend) {
  if (!step.addends.empty()) inherit_size(step.output, step.addends.front().source);
  PassBuilder builder(backend.device(), step.output, step.product);
  LinearTerms terms;
  terms.has_product = step.product.has_value();
  terms.scaled_count = step.scaled_count;
  if (step.product) terms.alpha = multiplier(step.product->weight);
  const auto fill = [&](LinearTerms::Term& term, const Addend& addend) {
    term.weight = multiplier(addend.weight);
    builder.track(term.array, addend.source);
  };
  if (step.scale) fill(terms.scale, *step.scale);
  for (const Addend& addend : step.addends) fill(terms.terms[terms.count++], addend);
  // A sum of nothing is +0.
  if (!step.product && terms.count == 0) fill(terms.terms[terms.count++], {{0}, {}});
  if (!step.entries) return builder.finish([&](const Pass& pass) { return backend.linear(pass, terms); });
  return builder.finish(
      [&](const Pass& pass) {
        return backend.plus_entries(pass, terms, multiplier(step.entries->weight),
                                    lookup_in(step.entries->source));
      },
      true);
}

Task prepare(const Map& step, Backend& backend) {
  if (step.compiled && backend.device().is_cuda() && step.compiled->on_device == nullptr) {
    fail<DeviceError>(
        "elementwise: a functor runs on a GPU only from a .cu file; compile this statement with nvcc, or use "
        "the built-in functions");
  }
  PassBuilder builder(backend.device(), step.output, step.product);
  MapFunction function{
      step.op, step.output.array->dtype, step.compiled, std::vector<MapInput>(step.operands.size()), {}};
  if (step.product) function.alpha = multiplier(step.product->weight);
  for (std::size_t k = 0; k < step.operands.size(); ++k) {
    const MapOperand& operand = step.operands[k];
    MapInput& input = function.inputs[k];
    input.number = operand.number;
    if (operand.array.state) input.dtype = operand.array.state->dtype;
    if (step.op != Op::cast)
      function.compute_type = promote(function.compute_type, operand.array.state          ? input.dtype
                                                             : operand.number.imag() != 0 ? DType::c64
                                                                                          : DType::f32);
    if (operand.is_scalar) {
      input.array = {operand.array.state->data, 0, 0, is_conjugated(operand.array)};
    } else {
      builder.track(input.array, operand.array);
    }
  }
  return builder.finish([&](const Pass& pass) { return backend.map(pass, function); });
}

Task prepare(const VendorStep& step, Backend& backend) {
  const Product& product = step.product;
  allocate(backend.device(), *step.out);
  VendorProduct job{step.out->dtype,
                    product.weight.host,
                    step.beta,
                    {},
                    blas_array(product.right),
                    blas_array({step.out, {product.transposed, false}})};
  bool is_empty = job.right.rows == 0 || job.out.rows * job.out.cols == 0;
  if (const auto* sparse = std::get_if<SparseRef>(&product.left)) {
    const SparseState& matrix = *sparse->state;
    job.left = VendorSparse{matrix.pattern->csr, matrix.values->data, sparse->flags.transposed,
                            sparse->flags.conjugated && is_complex(job.dtype)};
    is_empty = is_empty || matrix.pattern->csr.nnz == 0;
  } else {
    job.left = blas_array(std::get<DenseRef>(product.left));
  }
  if (!is_empty) return backend.vendor_product(job);
  LinearStep scaling{{step.out}};
  if (step.beta != 0.0) scaling.addends.push_back({{step.beta}, {step.out}});
  return prepare(scaling, backend);
}

Task prepare(const AddEntriesStep& step, Backend& backend) {
  return [&device = backend.device(), out = *step.out, weight = multiplier(step.addend.weight),
          sparse = lookup_in(step.addend.source)] { add_entries(device, out, weight, sparse); };
}

Task prepare(const BlockSolve& step, Backend& backend) { return prepare_block_solve(step, backend); }

Task prepare(const Routine& step, Backend& backend) { return step.prepare(backend); }

const DenseState* written_by(const Step& step) {
  return std::visit(Overloaded{[](const LinearStep& linear) { return linear.output.array.get(); },
                               [](const Map& map) { return map.output.array.get(); },
                               [](const Routine& routine) {
                                 return std::holds_alternative<DensePtr>(routine.output)
                                            ? std::get<DensePtr>(routine.output).get()
                                            : nullptr;
                               },
                               [](const auto& other) { return other.out.get(); }},
                    step);
}

}  // namespace

void run(Plan plan, Backend& backend, const DenseState* destination) {
  const auto prepared = [&](const Step& step) {
    return std::visit([&](const auto& kind) { return prepare(kind, backend); }, step);
  };
  auto step = plan.begin();
  for (; step != plan.end() &&
         (step + 1 == plan.end() || destination == nullptr || written_by(*step) != destination);
       ++step) {
    const ProfilerRange range(routine_name(*step, backend.device().info()));
    backend.device().submit(prepared(*step));
    step->emplace<AddEntriesStep>();  // Frees the temporaries that no later step reads.
  }
  if (step == plan.end()) return;
  // The first step's range covers the preparing of all, since a last step may do its work then.
  std::optional<ProfilerRange> range(routine_name(*step, backend.device().info()));
  if (step + 1 == plan.end()) return backend.device().submit(prepared(*step));
  std::vector<Task> tasks;
  for (auto next = step; next != plan.end(); ++next) tasks.push_back(prepared(*next));
  for (Task& task : tasks) {
    if (&task != &tasks.front()) range.emplace(routine_name(*++step, backend.device().info()));
    backend.device().submit(std::move(task));
  }
}

}  // namespace lacuna::detail
