// Splits operations into steps, and chooses a kernel or vendor routine for each product.
#include <algorithm>

#include "plan/choices.hpp"

namespace lacuna::detail {
namespace {

bool same_elements(const DenseRef& ref, const DenseSlot& out) {
  const Strided input = strides_of(ref);
  return overlap_of(*ref.slot, out) == Overlap::same_start && ref.slot->dtype == out.dtype &&
         ref.rows() == out.rows && ref.cols() == out.cols &&
         (out.rows <= 1 || input.row_stride == out.row_stride) &&
         (out.cols <= 1 || input.col_stride == out.col_stride);
}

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

bool conflicts(const Terms& terms, const DenseSlot& out) {
  return std::any_of(terms.addends.begin(), terms.addends.end(),
                     [&](const Addend& addend) { return conflicts(addend.source, out); }) ||
         std::any_of(terms.products.begin(), terms.products.end(),
                     [&](const Product& product) { return conflicts(product, out); }) ||
         std::any_of(terms.sparse.begin(), terms.sparse.end(),
                     [&](const SparseAddend& addend) { return overlap(*addend.source.slot->values, out); });
}

/// Whether vendor libraries can address the array: one stride is 1, and the other steps over a whole line.
bool suits_vendor(const DenseRef& ref, bool needs_alignment) {
  const DenseSlot& slot = *ref.slot;
  if (needs_alignment && !slot.is_aligned) return false;
  if (slot.rows <= 1 || slot.cols <= 1) return is_packed(slot, Layout::row_major);
  return (slot.col_stride == 1 && slot.row_stride >= slot.cols) ||
         (slot.row_stride == 1 && slot.col_stride >= slot.rows);
}

class Planner {
 public:
  Planner(Outline outline, const DeviceInfo& device) : outline_(std::move(outline)), device_(device) {}

  Plan finish() { return schedule(std::move(outline_), std::move(steps_), device_); }

  /// The last step takes the reduction along if it is a kernel of ours that writes the whole result.
  void reduce_too(const Output& output) {
    auto* last = steps_.empty() ? nullptr : std::get_if<LinearStep>(&steps_.back());
    if (last != nullptr && last->output.array == output.array &&
        !(last->product && last->product->is_spmm())) {
      last->output = output;
      last->output.also_stores = true;
    } else {
      copy({output.array}, output);
    }
  }

  void operator()(Routine& routine) { steps_.emplace_back(std::move(routine)); }

  void operator()(Sum& sum) {
    const DenseSlotPtr out = sum.output.array;
    const bool unsafe = sum.output.stores() && (conflicts(sum.terms, *out) || conflicts(sum.scaled, *out) ||
                                                (sum.scale && conflicts(sum.scale->source, *out)));
    fit_one_kernel(sum);
    const bool takes_steps = !sum.terms.sparse.empty() ||
                             sum.terms.products.size() + (sum.scale ? 1 : 0) > 1 ||
                             (!sum.terms.products.empty() && !can_reduce(sum.terms.products.front())) ||
                             (!sum.scaled.products.empty() && !can_reduce(sum.scaled.products.front()));
    if (!unsafe && (sum.output.stores() || !takes_steps)) return accumulate(sum);
    Output output = std::exchange(sum.output, {shaped_like(*out)});
    const DenseSlotPtr staged = sum.output.array;
    accumulate(sum);
    copy({staged}, std::move(output));
  }

  void operator()(Map& map) {
    if (map.product && goes_to_vendor(*map.product)) {
      const DenseSlotPtr value =
          outline_.temporary(map.product->right.slot->dtype, map.output.array->rows, 1);
      compute(*std::exchange(map.product, std::nullopt), value);
      map.operands[static_cast<std::size_t>(map.product_input)].array = {value};
    }
    if (map.product) route_to_own_kernel(*map.product);
    const DenseSlot& out = *map.output.array;
    const bool unsafe =
        map.output.stores() &&
        ((map.product && conflicts(*map.product, out)) ||
         std::any_of(map.operands.begin(), map.operands.end(),
                     [&](const MapOperand& operand) { return conflicts(operand.array, out); }));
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
    if (out && conflicts(solve.right, *out)) solve.right = packed(solve.right, out->layout);
    if (!out || !solve.matrix.slot || !overlap(*solve.matrix.slot->values, *out))
      return steps_.push_back(std::move(solve));
    // It starts as a copy, since a failed block leaves its part as it was.
    const DenseRef staged = packed({out}, out->layout);
    solve.out = staged.slot;
    steps_.emplace_back(std::move(solve));
    copy(staged, {out});
  }

 private:
  /// On a GPU that prefers the vendor, sparse products go to cuSPARSE if it has the case. Otherwise they stay
  /// with our kernels, since its only repeatable algorithms are slower.
  bool goes_to_vendor(const Product& product) const {
    const auto* sparse = std::get_if<SparseRef>(&product.left);
    if (sparse == nullptr) return std::holds_alternative<DenseRef>(product.left);
    const bool only_conjugated =
        sparse->flags.conjugated && !sparse->flags.transposed && is_complex(sparse->slot->dtype());
    return device_.prefers_vendor && !only_conjugated && sparse->slot->dtype() == product.right.slot->dtype;
  }

  bool can_reduce(const Product& product) const { return !goes_to_vendor(product) && !product.is_spmm(); }

  DenseSlotPtr shaped_like(const DenseSlot& model) {
    return outline_.temporary(model.dtype, model.rows, model.cols, model.layout);
  }

  void copy(const DenseRef& source, Output output) {
    steps_.emplace_back(LinearStep{std::move(output), {}, {}, 0, {{{}, source}}});
  }

  DenseRef packed(const DenseRef& source, Layout layout) {
    const DenseSlotPtr value = outline_.temporary(source.slot->dtype, source.rows(), source.cols(), layout);
    copy(source, {value});
    return {value};
  }

  void compute(Product product, const DenseSlotPtr& out) {
    Sum sum{{out}};
    sum.terms.products.push_back(std::move(product));
    accumulate(sum);
  }

  /// Moves into temporaries what a kernel's epilogue or a vendor routine can't take.
  void fit_one_kernel(Sum& sum) {
    const DenseSlot& out = *sum.output.array;
    for (Terms* terms : {&sum.scaled, &sum.terms}) {
      std::erase_if(terms->products, [&](Product& product) {
        if (!goes_to_vendor(product)) {
          if (!staging_pays(product, out)) return false;
          const DenseSlotPtr by_rows = outline_.temporary(
              out.dtype, out.rows, out.cols, product.transposed ? Layout::col_major : Layout::row_major);
          terms->addends.push_back({std::exchange(product.weight, {}), {by_rows}});
          compute(std::move(product), by_rows);
          return true;
        }
        const bool sparse = std::holds_alternative<SparseRef>(product.left);
        if (terms == &sum.terms && !product.weight.scalar && suits_vendor({sum.output.array}, sparse))
          return false;
        terms->addends.push_back({std::exchange(product.weight, {}), {shaped_like(out)}});
        compute(std::move(product), terms->addends.back().source.slot);
        return true;
      });
    }
    // Own kernels go first, since only they take the other terms along.
    std::stable_partition(sum.terms.products.begin(), sum.terms.products.end(),
                          [&](const Product& product) { return !goes_to_vendor(product); });
    if (sum.scaled.addends.size() == LinearTerms::capacity) presum(sum.scaled.addends, out);
    while (sum.terms.addends.size() + sum.scaled.addends.size() > LinearTerms::capacity)
      presum(sum.terms.addends, out);
  }

  /// Replaces the last few addends by their sum.
  void presum(std::vector<Addend>& addends, const DenseSlot& out) {
    const auto first = addends.end() - lesser<Index>(std::ssize(addends), LinearTerms::capacity);
    const DenseSlotPtr value = shaped_like(out);
    steps_.emplace_back(LinearStep{{value}, {}, {}, 0, {first, addends.end()}});
    addends.erase(first, addends.end());
    addends.push_back({{}, {value}});
  }

  /// The first step takes all addends. Each later one adds a product or a sparse matrix in place.
  void accumulate(Sum& sum) {
    const DenseSlotPtr out = sum.output.array;
    auto next = sum.terms.products.begin();
    LinearStep first{sum.output,
                     {},
                     std::move(sum.scale),
                     static_cast<int>(sum.scaled.addends.size()),
                     std::move(sum.scaled.addends)};
    first.addends.insert(first.addends.end(), sum.terms.addends.begin(), sum.terms.addends.end());
    if (!sum.scaled.products.empty()) {
      first.product = std::move(sum.scaled.products.front());
    } else if (!first.scale && next != sum.terms.products.end() && !goes_to_vendor(*next)) {
      first.product = std::move(*next++);
    }

    Weight beta;
    const std::optional<Weight> scaling = scaling_in_place(first);
    if (scaling && next != sum.terms.products.end()) {
      beta = *scaling;
    } else if (!scaling || !scaling->is_one()) {
      if (first.product) route_to_own_kernel(*first.product);
      const bool scales_one_array =
          !first.product && !first.scale && first.addends.size() == 1 && first.addends[0].source.slot;
      if (scales_one_array && !sum.terms.sparse.empty() &&
          takes_entries_along(*out, sum.terms.sparse.back())) {
        first.entries = std::move(sum.terms.sparse.back());
        sum.terms.sparse.pop_back();
      }
      steps_.emplace_back(std::move(first));
    }
    for (; next != sum.terms.products.end(); ++next) {
      if (goes_to_vendor(*next)) {
        route_to_vendor(*next, *out);
        steps_.emplace_back(VendorStep{out, std::move(*next), std::exchange(beta, {})});
      } else {
        route_to_own_kernel(*next);
        steps_.emplace_back(LinearStep{{out}, std::move(*next), {}, 0, {{{}, {out}}}});
      }
    }
    for (SparseAddend& addend : sum.terms.sparse) steps_.emplace_back(AddEntriesStep{out, std::move(addend)});
  }

  /// The kernel works in tiles of 64 x 64, and adds each row's entries in turn, so they must be few.
  bool takes_entries_along(const DenseSlot& out, const SparseAddend& addend) const {
    return device_.is_gpu && lesser(out.rows, out.cols) >= 32 &&
           8 * addend.source.slot->values->rows <= out.rows * out.cols;
  }

  /// beta, if the step is out = beta * out with beta on the host.
  static std::optional<Weight> scaling_in_place(const LinearStep& step) {
    if (step.product || step.scale || step.addends.size() > 1 || !step.output.stores()) return std::nullopt;
    if (step.addends.empty()) return Weight{0};
    const Addend& addend = step.addends.front();
    const DenseSlot& out = *step.output.array;
    const bool in_place =
        addend.source.slot && same_elements(addend.source, out) && !is_conjugated(addend.source);
    return in_place && !addend.weight.scalar ? std::optional(addend.weight) : std::nullopt;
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
      if (conjugates_alone || !suits_vendor(operand, sparse)) operand = packed(operand, own);
    };
    make_suitable(product.right);
    if (auto* left = std::get_if<DenseRef>(&product.left)) make_suitable(*left);
  }

  Outline outline_;
  const DeviceInfo& device_;
  std::vector<Step> steps_;
};

}  // namespace

Plan make_plan(Program program, const DeviceInfo& device, const Output& reduction) {
  Planner planner(std::move(static_cast<Outline&>(program)), device);
  for (Operation& operation : program.operations) std::visit(planner, operation);
  if (reduction.array) planner.reduce_too(reduction);
  return planner.finish();
}

}  // namespace lacuna::detail
