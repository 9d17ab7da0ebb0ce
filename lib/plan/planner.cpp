// Splits operations into steps, and chooses a kernel or vendor routine for each product.
#include <algorithm>

#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

/// Whether writing `out` could change what is still to be read. Reading only the element being written is
/// safe.
bool conflicts(const DenseRef& input, const DenseSlot& out) {
  return input.slot && overlap(*input.slot, out) && !same_elements(input, out);
}

bool conflicts(const Product& product, const DenseSlot& out) {
  const DenseSlot& matrix =
      std::visit(Overloaded{[](const DenseRef& left) -> const DenseSlot& { return *left.slot; },
                            [](const auto& left) -> const DenseSlot& { return *left.slot->values; }},
                 product.left);
  return overlap(*product.right.slot, out) || overlap(matrix, out);
}

bool conflicts(const MapOperand& operand, const DenseSlot& out) {
  if (!operand.computation) return conflicts(operand.array, out);
  return std::ranges::any_of(operand.computation->operands,
                             [&](const AnyRef& read) { return overlap(read, out); });
}

/// Once a step has written `out`, a later one may not read it at all.
bool conflicts(const SumTerm& term, const DenseSlot& out, bool is_written) {
  return std::visit(
      Overloaded{[&](const Addend& addend) {
                   return is_written ? addend.source.slot && overlap(*addend.source.slot, out)
                                     : conflicts(addend.source, out);
                 },
                 [&](const Product& product) { return conflicts(product, out); },
                 [&](const SparseAddend& addend) { return overlap(*addend.source.slot->values, out); }},
      term);
}

/// Whether vendor libraries can address the array: one stride is 1, and the other is at least a whole row or
/// column.
bool suits_vendor(const DenseSlot& slot, bool needs_alignment) {
  if (needs_alignment && !slot.is_aligned) return false;
  if (slot.rows <= 1 || slot.cols <= 1) return is_packed(slot, Layout::row_major);
  return (slot.col_stride == 1 && slot.row_stride >= slot.cols) ||
         (slot.row_stride == 1 && slot.col_stride >= slot.rows);
}

class Planner {
 public:
  Planner(Outline outline, const DeviceInfo& device) : outline_(std::move(outline)), device_(device) {}

  Plan finish() { return schedule(std::move(outline_), std::move(steps_), device_); }

  void operator()(Routine& routine) { steps_.emplace_back(std::move(routine)); }

  void operator()(Sum& sum) {
    const DenseSlotPtr out = sum.output.array;
    for (SumTerm& term : sum.terms) stage_if_needed(term, *out);
    if (sum.output.stores()) {
      Folded in_place = fold(sum.terms, out, device_);
      if (!reads_what_it_writes(sum.terms, in_place, 0, *out)) return emit(std::move(in_place.steps));
    }
    const DenseSlotPtr staged = shaped_like(*out);
    Folded folded = fold(sum.terms, staged, device_);
    auto* last = std::get_if<LinearStep>(&folded.steps.back());
    const bool finishes_itself =
        last != nullptr &&
        (sum.output.stores() ? !reads_what_it_writes(sum.terms, folded, folded.steps.size() - 1, *out)
                             : !last->entries && !(last->product && last->product->is_spmm()));
    if (finishes_itself) last->output = sum.output;
    emit(std::move(folded.steps));
    if (!finishes_itself) copy({staged}, std::move(sum.output));
  }

  void operator()(Map& map) {
    if (map.product && goes_to_vendor(*map.product, device_)) {
      const DenseSlotPtr value =
          outline_.temporary(map.product->right.slot->dtype, map.output.array->rows, 1);
      Sum product{{value}, {*std::exchange(map.product, std::nullopt)}};
      (*this)(product);
      for (MapOperand& operand : map.operands) {
        if (operand.is_product) operand = {{value}};
      }
    }
    if (map.product) route_to_own_kernel(*map.product);
    const DenseSlot& out = *map.output.array;
    const bool unsafe = map.output.stores() &&
                        ((map.product && conflicts(*map.product, out)) ||
                         std::any_of(map.operands.begin(), map.operands.end(),
                                     [&](const MapOperand& operand) { return conflicts(operand, out); }));
    if (!unsafe) return steps_.push_back(std::move(map));
    const DenseSlotPtr staged = shaped_like(out);
    Output output = std::exchange(map.output, {staged});
    steps_.emplace_back(std::move(map));
    copy({staged}, std::move(output));
  }

  void operator()(BlockSolve& solve) {
    if (solve.matrix.slot) {
      for (const BlockBin& bin : solve.bins)
        solve.methods.push_back(choose_block_method(bin, solve.dtype, device_));
    }
    const DenseSlotPtr out = solve.out;
    // A sparse member may be solved again another way, after some of its columns were written.
    if (out && (solve.is_sparse ? overlap(*solve.right.slot, *out) : conflicts(solve.right, *out)))
      solve.right = packed(solve.right, out->layout);
    if (!out || !solve.has_matrix() ||
        !overlap(solve.members ? *solve.members->values : *solve.matrix.slot->values, *out))
      return steps_.push_back(std::move(solve));
    // It starts as a copy, since a failed block leaves its part as it was.
    const DenseRef staged = packed({out}, out->layout);
    solve.out = staged.slot;
    steps_.emplace_back(std::move(solve));
    copy(staged, {out});
  }

 private:
  DenseSlotPtr shaped_like(const DenseSlot& model) {
    return outline_.temporary(model.dtype, model.rows, model.cols, model.layout);
  }

  void copy(const DenseRef& source, Output output) {
    if (is_half(source.slot->dtype)) return steps_.push_back(Map{std::move(output), Op::cast, {{source}}});
    steps_.emplace_back(LinearStep{std::move(output), {}, {}, 0, {{{}, source}}});
  }

  DenseRef packed(const DenseRef& source, Layout layout) {
    const DenseSlotPtr value = outline_.temporary(source.slot->dtype, source.rows(), source.cols(), layout);
    copy(source, {value});
    return {value};
  }

  void compute(Product product, const DenseSlotPtr& out) {
    emit(fold({std::move(product)}, out, device_).steps);
  }

  /// If the steps from `first` on wrote `out`.
  static bool reads_what_it_writes(const Terms& terms, const Folded& folded, std::size_t first,
                                   const DenseSlot& out) {
    for (std::size_t k = 0; k < terms.size(); ++k) {
      if (folded.step_of[k] >= first && conflicts(terms[k], out, folded.step_of[k] > first)) return true;
    }
    return false;
  }

  /// Computes a product into a temporary if it can't, or shouldn't, write `out` itself.
  void stage_if_needed(SumTerm& term, const DenseSlot& out) {
    auto* product = std::get_if<Product>(&term);
    if (product == nullptr) return;
    DenseSlotPtr value;
    if (!goes_to_vendor(*product, device_)) {
      if (!staging_pays(*product, out)) return;
      value = outline_.temporary(out.dtype, out.rows, out.cols,
                                 product->transposed ? Layout::col_major : Layout::row_major);
    } else {
      // A library takes its coefficient from the host, and reads nothing if that is 0.
      if (!product->weight.scalar && !product->weight.has_plain_zero() &&
          suits_vendor(out, std::holds_alternative<SparseRef>(product->left)))
        return;
      value = shaped_like(out);
    }
    const Addend staged{std::exchange(product->weight, {}), {value}};
    compute(std::move(*product), value);
    term = staged;
  }

  void emit(std::vector<Step> steps) {
    for (Step& step : steps) {
      if (auto* vendor = std::get_if<VendorStep>(&step)) route_to_vendor(vendor->product, *vendor->out);
      if (auto* linear = std::get_if<LinearStep>(&step); linear != nullptr && linear->product)
        route_to_own_kernel(*linear->product);
      steps_.push_back(std::move(step));
    }
  }

  void route_to_own_kernel(Product& product) {
    if (product.is_spmm()) return route_spmm(product);
    if (!product.is_spmv()) return;
    if (is_conjugated(product.right) || !is_packed(*product.right.slot, Layout::row_major))
      product.right = packed(product.right, Layout::row_major);
    product.choice = choose_format(product.facts, device_);
  }

  void route_spmm(Product& product) {
    product.choice = choose_csr_values(product.facts);
    if (!device_.is_gpu) return;
    choose_spmm_kernel(product, device_);
    if (!repacking_pays(product)) return;
    product.right = packed(product.right, Layout::row_major);
    choose_spmm_kernel(product, device_);
  }

  void route_to_vendor(Product& product, const DenseSlot& out) {
    const bool sparse = std::holds_alternative<SparseRef>(product.left);
    const Layout layout = product.transposed ? flipped(out.layout) : out.layout;
    const auto make_suitable = [&](DenseRef& operand) {
      // A library conjugates only what it also transposes.
      const Layout own = operand.flags.transposed ? flipped(operand.slot->layout) : operand.slot->layout;
      const bool is_thin = lesser(operand.rows(), operand.cols()) <= 1 || lesser(out.rows, out.cols) <= 1;
      const bool conjugates_alone = is_conjugated(operand) && (sparse || own == layout || is_thin);
      if (conjugates_alone || !suits_vendor(*operand.slot, sparse)) operand = packed(operand, own);
    };
    make_suitable(product.right);
    if (auto* left = std::get_if<DenseRef>(&product.left)) make_suitable(*left);
  }

  Outline outline_;
  const DeviceInfo& device_;
  std::vector<Step> steps_;
};

}  // namespace

Plan make_plan(Program program, const DeviceInfo& device) {
  add_conversions(program);
  Planner planner(std::move(static_cast<Outline&>(program)), device);
  for (Operation& operation : program.operations) std::visit(planner, operation);
  return planner.finish();
}

}  // namespace lacuna::detail
