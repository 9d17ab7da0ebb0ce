#include "run/bind.hpp"

#include <algorithm>

#include "base/message.hpp"
#include "storage/patterns.hpp"

namespace lacuna::detail {
namespace {

BlasArray blas_array(Frame& frame, const DenseRef& ref) {
  const DenseState& state = frame[ref.slot];
  const bool is_thin = state.rows <= 1 || state.cols <= 1;
  const Layout layout = is_thin                 ? (state.cols <= 1 ? Layout::col_major : Layout::row_major)
                        : state.col_stride == 1 ? Layout::row_major
                                                : Layout::col_major;
  const Index stride =
      is_thin ? greater<Index>(state.rows * state.cols, 1) : greater(state.row_stride, state.col_stride);
  const BlasArray array{state.data, state.rows, state.cols, stride, layout, is_conjugated(ref)};
  return ref.flags.transposed ? array.transposed() : array;
}

/// Fills in a Pass, and tracks its arrays so that it can be walked as one vector if they all line up.
class PassBuilder {
 public:
  PassBuilder(Frame& frame, std::pmr::memory_resource* memory, BoundPass& bound, const Output& output,
              const std::optional<Product>& product)
      : frame_(frame),
        bound_(bound),
        pass_(bound.pass),
        flags_{product && product->transposed, false},
        has_product_(product.has_value()),
        arrays_(memory) {
    const DenseState& out = output.stores() ? frame.allocated(output.array) : frame[output.array];
    pass_.dtype = out.dtype;
    pass_.extent = {flags_.transposed ? out.cols : out.rows, flags_.transposed ? out.rows : out.cols,
                    runs_by_columns(frame.strided({output.array, flags_}))};
    if (output.stores()) track(pass_.sink.array, {output.array});
    if (output.reduce != ReduceOp::none) {
      const DenseState& scalar = frame.allocated(output.scalar);
      const bool has_zeros =
          output.entries_of &&
          frame[output.entries_of].pattern->csr.nnz < output.entries_of->rows * output.entries_of->cols &&
          output.entries_of->members > 0;
      pass_.sink.reduction = {output.reduce, scalar.dtype, has_zeros, scalar.data, {}};
      track(pass_.sink.reduction.partner, output.partner);
    }
    if (product) std::visit([&](const auto& left) { attach(*product, left); }, product->left);
  }

  /// `array` must stay where it is until finish().
  void track(Strided& array, const DenseRef& ref) {
    if (!ref.slot) return;
    array = frame_.strided(ref);
    if (flags_.transposed) std::swap(array.row_stride, array.col_stride);
    if (may_flatten()) arrays_.push_back(&array);
  }

  /// For a pass that needs each element's row and column.
  void keep_positions() { keeps_positions_ = true; }

  void finish() {
    if (may_flatten() && (bound_.entries || keeps_positions_ || !flatten())) note_mixed_layouts();
    bound_.workspace = bound_.kernels->workspace_for(pass_);
  }

 private:
  bool may_flatten() const { return !has_product_ && pass_.extent.cols != 1; }

  std::optional<BoundPass::Rows> rows_of(const Traversal& traversal, const SparseRef& left) const {
    const bool is_csr = std::holds_alternative<CsrMatrix>(traversal.view) ||
                        std::holds_alternative<ShortRows>(traversal.view);
    if (!is_csr && left.flags.transposed && !known_transpose(frame_[left.slot].pattern)) return std::nullopt;
    const FormatView view =
        is_csr ? traversal.view : plain_traversal(frame_[left.slot], left.flags.transposed).view;
    CsrValues values = std::visit([](const auto& own) { return own.values; }, view);
    values.conjugated = left.flags.conjugated;
    return BoundPass::Rows{*traversal.pattern, values};
  }

  void attach(const Product& product, const SparseRef& left) {
    Device& device = frame_.device();
    Traversal traversal = traversal_of(device, frame_[left.slot], left.flags.transposed, product.choice);
    bound_.caches = std::move(traversal.caches);
    std::visit([&](auto& view) { view.values.conjugated = left.flags.conjugated; }, traversal.view);
    if (product.is_spmv()) {
      if (device.recording() != nullptr) bound_.rows = rows_of(traversal, left);
      pass_.product.emplace<Spmv>(Spmv{traversal.view, frame_[product.right.slot].data, left.slot->dtype()});
      return;
    }
    Spmm& spmm = pass_.product.emplace<Spmm>(std::visit(
        [&](const auto& view) {
          return Spmm{view.csr, view.values, frame_.strided(product.right), left.slot->dtype(),
                      product.method};
        },
        traversal.view));
    if (const auto* slices = std::get_if<SlicedMatrix>(&traversal.view)) {
      spmm.sliced = slices->sliced;
    } else if (device.info().is_gpu) {
      bound_.profile = row_profile_of(*traversal.pattern);
      spmm.tile_columns = bound_.profile->tile_columns.data();
      if (spmm.method != SpmmMethod::rows) return;
      spmm.chunks = bound_.profile->chunks.data();
      spmm.chunk_count = bound_.profile->chunks.size;
      if (spmm.right.col_stride != 1 || pass_.extent.by_columns) return;
      bound_.order = visiting_order_for(device, *traversal.pattern, pass_.extent.cols * size_of(pass_.dtype));
      if (bound_.order) spmm.visited_rows = bound_.order->rows.data();
    }
  }

  void attach(const Product& product, const BlocksRef& left) {
    const BlocksSlot& blocks = *left.slot;
    pass_.product = BlockProduct{frame_.block_shape(blocks.shape_node)->index,
                                 frame_[blocks.values].data,
                                 left.flags.transposed ? flipped(blocks.layout) : blocks.layout,
                                 left.flags.conjugated,
                                 frame_.strided(product.right),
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
    // If an array has few rows or columns, one warp reads neighbouring ones anyway.
    constexpr Index thin = 8;
    pass_.extent.mixed_layouts =
        lesser(extent.rows, extent.cols) > thin && std::any_of(arrays_.begin(), arrays_.end(), runs_across);
  }

  Frame& frame_;
  BoundPass& bound_;
  Pass& pass_;
  Flags flags_;
  bool has_product_;
  bool keeps_positions_ = false;
  std::pmr::vector<Strided*> arrays_;
};

class Binder {
 public:
  Binder(Frame& frame, std::pmr::memory_resource* memory, BoundStep& bound)
      : frame_(frame), memory_(memory), bound_(bound) {}

  void operator()(const LinearStep& step) {
    if (!step.addends.empty()) inherit_size(step.output, step.addends.front().source);
    BoundPass& bound = bound_.emplace<BoundPass>(frame_.backend().passes());
    PassBuilder builder(frame_, memory_, bound, step.output, step.product);
    auto& terms = std::get<LinearTerms>(bound.epilogue);
    terms.has_product = step.product.has_value();
    terms.has_scale = step.scale.has_value();
    terms.scaled_count = step.scaled_count;
    if (step.product) terms.alpha = frame_.multiplier(step.product->weight);
    const auto fill = [&](LinearTerms::WeightedArray& term, const Addend& addend) {
      term.weight = frame_.multiplier(addend.weight);
      builder.track(term.array, addend.source);
    };
    if (step.scale) fill(terms.scale, *step.scale);
    for (const Addend& addend : step.addends) fill(terms.terms[terms.count++], addend);
    // A sum of nothing is +0.
    if (!step.product && terms.count == 0) fill(terms.terms[terms.count++], {{0}, {}});
    if (step.entries)
      bound.entries = {frame_.multiplier(step.entries->weight), frame_.lookup(step.entries->source)};
    builder.finish();
  }

  void operator()(const Map& step) {
    const CompiledMapPtr compiled =
        step.formula_node >= 0 ? frame_.payload<CompiledMapPtr>(step.formula_node) : nullptr;
    if (compiled && frame_.device().is_cuda() && compiled->on_device == nullptr) {
      fail<DeviceError>(
          "elementwise: a functor runs on a GPU only from a .cu file; compile this statement with nvcc, or "
          "use "
          "the built-in functions");
    }
    BoundPass& bound = bound_.emplace<BoundPass>(frame_.backend().passes());
    PassBuilder builder(frame_, memory_, bound, step.output, step.product);
    auto& function = bound.epilogue.emplace<MapFunction>(
        MapFunction{compiled, std::pmr::vector<MapInput>(step.operands.size(), memory_), step.program,
                    arithmetic_type_of(bound.pass.dtype)});
    function.has_halves = is_half(bound.pass.dtype);
    if (step.product) {
      function.alpha = frame_.multiplier(step.product->weight);
      function.product_input = step.product_input;
      function.ring = step.product->ring;
      function.compute_type = promote(function.compute_type, step.product->right.slot->dtype);
    }
    for (std::size_t k = 0; k < step.operands.size(); ++k) {
      const MapOperand& operand = step.operands[k];
      MapInput& input = function.inputs[k];
      const auto number =
          operand.number_node >= 0 ? frame_.payload<std::complex<double>>(operand.number_node) : 0.0;
      input.number = number;
      if (operand.array.slot) input.dtype = operand.array.slot->dtype;
      function.has_halves = function.has_halves || is_half(input.dtype);
      function.compute_type =
          promote(function.compute_type, operand.array.slot ? input.dtype : number_type(number.imag() != 0));
      if (operand.is_scalar) {
        input.array = {frame_[operand.array.slot].data, 0, 0, is_conjugated(operand.array)};
      } else {
        builder.track(input.array, operand.array);
        input.is_destination = operand.array.slot && frame_.is_destination(operand.array);
      }
    }
    bind_computations(step, function);
    if (function.computed) builder.keep_positions();
    for (int k = 0; k < step.program.count; ++k) {
      const Instruction& instruction = step.program.list[k];
      if (instruction.op != Op::leaf)
        function.compute_type = promote(function.compute_type, instruction.type);
    }
    if (step.program.count == 0 && !compiled) {
      function.program = Instructions::of(
          step.op, step.op == Op::cast ? arithmetic_type_of(bound.pass.dtype) : function.compute_type,
          static_cast<int>(step.operands.size()));
    }
    builder.finish();
  }

  void operator()(const VendorStep& step) {
    const Product& product = step.product;
    VendorProduct job{
        frame_.allocated(step.out).dtype,  frame_.host_part(product.weight),
        frame_.host_part(step.beta),       {},
        blas_array(frame_, product.right), blas_array(frame_, {step.out, {product.transposed, false}})};
    bool is_empty = job.right.rows == 0 || job.out.rows * job.out.cols == 0;
    if (const auto* sparse = std::get_if<SparseRef>(&product.left)) {
      const SparseState& matrix = frame_[sparse->slot];
      job.left = VendorSparse{matrix.pattern->csr, matrix.values->data, sparse->flags.transposed,
                              sparse->flags.conjugated && is_complex(job.dtype)};
      is_empty = is_empty || matrix.pattern->csr.nnz == 0;
    } else {
      job.left = blas_array(frame_, std::get<DenseRef>(product.left));
    }
    if (!is_empty) {
      bound_ = frame_.backend().products().vendor_product(job);
      return;
    }
    LinearStep scaling{{step.out}};
    if (!step.beta.is_zero()) scaling.addends.push_back({step.beta, {step.out}});
    (*this)(scaling);
  }

  void operator()(const AddEntriesStep& step) {
    bound_ = [&device = frame_.device(), out = frame_[step.out],
              weight = frame_.multiplier(step.addend.weight),
              sparse = frame_.lookup(step.addend.source)] { add_entries(device, out, weight, sparse); };
  }

  void operator()(const BlockSolve& step) { bound_ = bind_block_solve(step, frame_); }
  void operator()(const Routine& step) { bound_ = step.prepare(frame_); }

 private:
  void bind_computations(const Map& step, MapFunction& function) {
    std::vector<BoundInput> computed;
    for (std::size_t k = 0; k < step.operands.size(); ++k) {
      const std::optional<Computation>& computation = step.operands[k].computation;
      if (!computation) continue;
      ComputedInput& input = computed.emplace_back(computation->bind(frame_)).input;
      input.dtype = computation->dtype;
      input.number = static_cast<int>(k);
      function.compute_type = promote(function.compute_type, input.dtype);
    }
    if (!computed.empty()) function.computed = std::make_shared<std::vector<BoundInput>>(std::move(computed));
  }

  /// A temporary that holds a sparse matrix's values learns its size from the arrays it is computed from.
  void inherit_size(const Output& output, const DenseRef& input) {
    DenseState& out = frame_[output.array];
    if (!input.slot || out.buffer || out.cols != 1) return;
    const DenseState& source = frame_[input.slot];
    out.rows = input.flags.transposed ? source.cols : source.rows;
  }

  Frame& frame_;
  std::pmr::memory_resource* memory_;
  BoundStep& bound_;
};

}  // namespace

void BoundPass::operator()() const {
  if (pass.extent.size() == 0 && pass.sink.reduction.op == ReduceOp::none) return;
  if (const auto* function = std::get_if<MapFunction>(&epilogue)) {
    if (function->computed) {
      for (const BoundInput& input : *function->computed) {
        if (input.first_stages) input.first_stages();
      }
    }
    return kernels->map(pass, *function, workspace);
  }
  const auto& terms = std::get<LinearTerms>(epilogue);
  entries ? kernels->plus_entries(pass, terms, entries->weight, entries->sparse)
          : kernels->linear(pass, terms, workspace);
}

void bind_step(const Step& step, Frame& frame, std::pmr::memory_resource* memory, BoundStep& bound) {
  std::visit(Binder(frame, memory, bound), step);
}

}  // namespace lacuna::detail
