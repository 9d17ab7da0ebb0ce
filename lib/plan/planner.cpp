// Splits operations into steps, and chooses a kernel or vendor routine for each product.
#include <algorithm>

#include "plan/program.hpp"

namespace lacuna::detail {
namespace {

bool same_elements(const DenseRef& ref, const DenseState& out) {
  const Strided input = strided(ref);
  return input.data == out.data && ref.state->dtype == out.dtype && ref.rows() == out.rows &&
         ref.cols() == out.cols && (out.rows <= 1 || input.row_stride == out.row_stride) &&
         (out.cols <= 1 || input.col_stride == out.col_stride);
}

/// Whether writing `out` could change what is still to be read. Reading only the element being written is
/// safe.
bool conflicts(const DenseRef& input, const DenseState& out) {
  return input.state && overlap(*input.state, out) && !same_elements(input, out);
}

bool conflicts(const Product& product, const DenseState& out) {
  const DenseState& matrix =
      std::visit(Overloaded{[](const DenseRef& left) -> const DenseState& { return *left.state; },
                            [](const auto& left) -> const DenseState& { return *left.state->values; }},
                 product.left);
  return overlap(*product.right.state, out) || overlap(matrix, out);
}

bool conflicts(const Terms& terms, const DenseState& out) {
  return std::any_of(terms.addends.begin(), terms.addends.end(),
                     [&](const Addend& addend) { return conflicts(addend.source, out); }) ||
         std::any_of(terms.products.begin(), terms.products.end(),
                     [&](const Product& product) { return conflicts(product, out); }) ||
         std::any_of(terms.sparse.begin(), terms.sparse.end(),
                     [&](const SparseAddend& addend) { return overlap(*addend.source.state->values, out); });
}

/// Whether vendor libraries can address the array: one stride is 1, and the other steps over a whole line.
bool suits_vendor(const DenseRef& ref, bool needs_alignment) {
  const DenseState& state = *ref.state;
  constexpr std::intptr_t cusparse_alignment = 16;
  if (needs_alignment && reinterpret_cast<std::intptr_t>(state.data) % cusparse_alignment != 0) return false;
  if (state.rows <= 1 || state.cols <= 1) return is_packed(state, Layout::row_major);
  return (state.col_stride == 1 && state.row_stride >= state.cols) ||
         (state.row_stride == 1 && state.col_stride >= state.rows);
}

DensePtr shaped_like(const DenseState& model) {
  return dense_shape(model.dtype, model.rows, model.cols, model.layout);
}

class Planner {
 public:
  explicit Planner(const DeviceInfo& device) : device_(device) {}

  Plan take_plan() { return std::move(plan_); }

  void operator()(Routine& routine) { plan_.emplace_back(std::move(routine)); }

  void operator()(Sum& sum) {
    const DensePtr out = sum.output.array;
    const bool unsafe = sum.output.stores() && (conflicts(sum.terms, *out) || conflicts(sum.scaled, *out) ||
                                                (sum.scale && conflicts(sum.scale->source, *out)));
    fit_one_kernel(sum);
    const bool takes_steps = !sum.terms.sparse.empty() ||
                             sum.terms.products.size() + (sum.scale ? 1 : 0) > 1 ||
                             (!sum.terms.products.empty() && !can_reduce(sum.terms.products.front())) ||
                             (!sum.scaled.products.empty() && !can_reduce(sum.scaled.products.front()));
    if (!unsafe && (sum.output.stores() || !takes_steps)) return accumulate(sum);
    Output output = std::exchange(sum.output, {shaped_like(*out)});
    const DensePtr staged = sum.output.array;
    accumulate(sum);
    copy({staged}, std::move(output));
  }

  void operator()(Map& map) {
    if (map.product && goes_to_vendor(*map.product)) {
      const DensePtr value = dense_shape(map.product->right.state->dtype, map.output.array->rows, 1);
      compute(*std::exchange(map.product, std::nullopt), value);
      map.operands[static_cast<std::size_t>(map.compiled->product_input)].array = {value};
    }
    if (map.product) route_to_own_kernel(*map.product);
    const DenseState& out = *map.output.array;
    const bool unsafe =
        map.output.stores() &&
        ((map.product && conflicts(*map.product, out)) ||
         std::any_of(map.operands.begin(), map.operands.end(),
                     [&](const MapOperand& operand) { return conflicts(operand.array, out); }));
    if (!unsafe) return plan_.push_back(std::move(map));
    const DensePtr staged = shaped_like(out);
    Output output = std::exchange(map.output, {staged});
    plan_.emplace_back(std::move(map));
    copy({staged}, std::move(output));
  }

  void operator()(BlockSolve& solve) {
    if (solve.matrix.state) {
      for (const BlockBin& bin : solve.shape().bins)
        solve.methods.push_back(choose_block_method(bin, solve.dtype(), device_));
    }
    const DensePtr out = solve.out;
    if (out && conflicts(solve.right, *out)) solve.right = packed(solve.right, out->layout);
    if (!out || !solve.matrix.state || !overlap(*solve.matrix.state->values, *out))
      return plan_.push_back(std::move(solve));
    // It starts as a copy, since a failed block leaves its part as it was.
    const DenseRef staged = packed({out}, out->layout);
    solve.out = staged.state;
    plan_.emplace_back(std::move(solve));
    copy(staged, {out});
  }

 private:
  /// On a GPU that prefers the vendor, sparse products go to cuSPARSE if it has the case. Otherwise they stay
  /// with our kernels, since its only repeatable algorithms are slower.
  bool goes_to_vendor(const Product& product) const {
    const auto* sparse = std::get_if<SparseRef>(&product.left);
    if (sparse == nullptr) return std::holds_alternative<DenseRef>(product.left);
    const bool only_conjugated =
        sparse->flags.conjugated && !sparse->flags.transposed && is_complex(sparse->state->dtype());
    return device_.prefers_vendor && !only_conjugated && sparse->state->dtype() == product.right.state->dtype;
  }

  bool can_reduce(const Product& product) const { return !goes_to_vendor(product) && !product.is_spmm(); }

  void copy(const DenseRef& source, Output output) {
    plan_.emplace_back(LinearStep{std::move(output), {}, {}, 0, {{{}, source}}});
  }

  DenseRef packed(const DenseRef& source, Layout layout) {
    const DensePtr value = dense_shape(source.state->dtype, source.rows(), source.cols(), layout);
    copy(source, {value});
    return {value};
  }

  void compute(Product product, const DensePtr& out) {
    Sum sum{{out}};
    sum.terms.products.push_back(std::move(product));
    accumulate(sum);
  }

  /// Moves into temporaries what a kernel's epilogue or a vendor routine can't take.
  void fit_one_kernel(Sum& sum) {
    const DenseState& out = *sum.output.array;
    for (Terms* terms : {&sum.scaled, &sum.terms}) {
      std::erase_if(terms->products, [&](Product& product) {
        if (!goes_to_vendor(product)) {
          if (!staging_pays(product, out)) return false;
          const DensePtr by_rows = dense_shape(out.dtype, out.rows, out.cols,
                                               product.transposed ? Layout::col_major : Layout::row_major);
          terms->addends.push_back({std::exchange(product.weight, {}), {by_rows}});
          compute(std::move(product), by_rows);
          return true;
        }
        const bool sparse = std::holds_alternative<SparseRef>(product.left);
        if (terms == &sum.terms && !product.weight.scalar && suits_vendor({sum.output.array}, sparse))
          return false;
        terms->addends.push_back({std::exchange(product.weight, {}), {shaped_like(out)}});
        compute(std::move(product), terms->addends.back().source.state);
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
  void presum(std::vector<Addend>& addends, const DenseState& out) {
    const auto first = addends.end() - lesser<Index>(std::ssize(addends), LinearTerms::capacity);
    const DensePtr value = shaped_like(out);
    plan_.emplace_back(LinearStep{{value}, {}, {}, 0, {first, addends.end()}});
    addends.erase(first, addends.end());
    addends.push_back({{}, {value}});
  }

  /// The first step takes all addends. Each later one adds a product or a sparse matrix in place.
  void accumulate(Sum& sum) {
    const DensePtr out = sum.output.array;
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

    std::complex<double> beta = 1;
    const std::optional<std::complex<double>> scaling = scaling_in_place(first);
    if (scaling && next != sum.terms.products.end()) {
      beta = *scaling;
    } else if (scaling != 1.0) {
      if (first.product) route_to_own_kernel(*first.product);
      const bool scales_one_array =
          !first.product && !first.scale && first.addends.size() == 1 && first.addends[0].source.state;
      if (scales_one_array && !sum.terms.sparse.empty() &&
          takes_entries_along(*out, sum.terms.sparse.back())) {
        first.entries = std::move(sum.terms.sparse.back());
        sum.terms.sparse.pop_back();
      }
      plan_.emplace_back(std::move(first));
    }
    for (; next != sum.terms.products.end(); ++next) {
      if (goes_to_vendor(*next)) {
        route_to_vendor(*next, *out);
        plan_.emplace_back(VendorStep{out, std::move(*next), std::exchange(beta, 1.0)});
      } else {
        route_to_own_kernel(*next);
        plan_.emplace_back(LinearStep{{out}, std::move(*next), {}, 0, {{{}, {out}}}});
      }
    }
    for (SparseAddend& addend : sum.terms.sparse) plan_.emplace_back(AddEntriesStep{out, std::move(addend)});
  }

  /// The kernel works in tiles of 64 x 64, and adds each row's entries in turn, so they must be few.
  bool takes_entries_along(const DenseState& out, const SparseAddend& addend) const {
    return device_.is_gpu && lesser(out.rows, out.cols) >= 32 &&
           8 * addend.source.state->values->rows <= out.rows * out.cols;
  }

  /// beta, if the step is out = beta * out with beta on the host.
  static std::optional<std::complex<double>> scaling_in_place(const LinearStep& step) {
    if (step.product || step.scale || step.addends.size() > 1 || !step.output.stores()) return std::nullopt;
    if (step.addends.empty()) return 0.0;
    const Addend& addend = step.addends.front();
    const DenseState& out = *step.output.array;
    const bool in_place = addend.source.state && out.data != nullptr && same_elements(addend.source, out) &&
                          !is_conjugated(addend.source);
    return in_place && !addend.weight.scalar ? std::optional(addend.weight.host) : std::nullopt;
  }

  void route_to_own_kernel(Product& product) {
    if (product.is_spmm()) return route_spmm(product);
    if (!product.is_spmv()) return;
    if (is_conjugated(product.right) || !is_packed(*product.right.state, Layout::row_major))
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

  void route_to_vendor(Product& product, const DenseState& out) {
    const bool sparse = std::holds_alternative<SparseRef>(product.left);
    const Layout layout = product.transposed ? flipped(out.layout) : out.layout;
    const auto make_suitable = [&](DenseRef& operand) {
      // A library conjugates only what it also transposes.
      const Layout own = operand.flags.transposed ? flipped(operand.state->layout) : operand.state->layout;
      const bool is_thin = lesser(operand.rows(), operand.cols()) <= 1 || lesser(out.rows, out.cols) <= 1;
      const bool conjugates_alone = is_conjugated(operand) && (sparse || own == layout || is_thin);
      if (conjugates_alone || !suits_vendor(operand, sparse)) operand = packed(operand, own);
    };
    make_suitable(product.right);
    if (auto* left = std::get_if<DenseRef>(&product.left)) make_suitable(*left);
  }

  const DeviceInfo& device_;
  Plan plan_;
};

}  // namespace

Plan make_plan(Program program, const DeviceInfo& device) {
  Planner planner(device);
  for (Operation& operation : program) std::visit(planner, operation);
  return planner.take_plan();
}

}  // namespace lacuna::detail
