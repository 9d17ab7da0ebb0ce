// One cycle as an operator, and amg().
#include "solve/multigrid/multigrid.hpp"

#include <mutex>

#include "base/message.hpp"
#include "solve/system/abilities.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/strategy.hpp"

namespace lacuna::detail {
namespace {

class Multigrid final : public IteratedOperator, public ErrorEstimator {
 public:
  Multigrid(DType type, std::shared_ptr<Hierarchy> hierarchy, Index columns)
      : IteratedOperator(type, hierarchy->values().sizes.front().rows * columns,
                         hierarchy->values().sizes.front().rows * columns),
        hierarchy_(std::move(hierarchy)),
        columns_(columns),
        cycle_(hierarchy_->values().matrices, hierarchy_->values().cycle_dtype, columns),
        size_(unset_doubles(1).state()) {
    can_be_captured = true;
    has_adjoint = hierarchy_->values().is_hermitian;
    home = size_->buffer;
  }

  /// The cycle sees a vector whose largest element is 1, so that single precision's range doesn't matter.
  void apply(const DensePtr& in, const DensePtr& out) override {
    const std::scoped_lock lock(mutex_);
    const OuterScales& scales = hierarchy_->values().scales;
    apply_by_columns(dtype, *in, *out, [&](const DensePtr& from, const DensePtr& to) {
      const AnyVector r(from);
      InnerProduct().run({{r, r, ReduceOp::abs_max, size_}});
      rescale(scales.in, r, size_, true, cycle_.input());
      cycle_.run();
      rescale(scales.out, cycle_.output(), size_, false, AnyVector(to));
    });
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { apply(in, out); }

  bool refresh(const SparsePtr& values) override {
    require_finite(values);
    if (!hierarchy_->refresh(values)) return false;
    if (single_scales_) set_single_scales();
    return true;
  }

  std::optional<MixedPrecisionCore> mixed_precision_core() override {
    const HierarchyValues& values = hierarchy_->values();
    if (!values.is_hermitian || dtype != widened(dtype) || values.cycle_dtype == dtype) return std::nullopt;
    if (!single_scales_) single_scales_.emplace(unset_vector(DType::f32, rows));
    set_single_scales();
    return MixedPrecisionCore{*single_scales_, cycle_.input(), cycle_.output(),
                              [this](const DensePtr& dot) { cycle_.run(dot); },
                              [&values] { return values.scales.gain * values.scales.gain; }};
  }

  Coverage coverage() override {
    const std::scoped_lock lock(mutex_);
    return hierarchy_->coverage();
  }

  OperatorPtr for_columns(Index columns) override {
    return std::make_shared<Multigrid>(dtype, hierarchy_, columns);
  }
  std::string describe() const override { return hierarchy_->describe(); }

 private:
  void set_single_scales() {
    const AnyVector sizes = unset_vector(DType::f32, rows / columns_) =
        abs_of(hierarchy_->values().scales.in);
    DenseState repeated = *sizes.state();
    repeated.cols = columns_;
    repeated.col_stride = 0;
    assign_to(reshaped(*single_scales_->state(), columns_), as_block(std::make_shared<DenseState>(repeated)));
  }

  std::shared_ptr<Hierarchy> hierarchy_;
  Index columns_;
  Cycle cycle_;
  DensePtr size_;
  std::optional<AnyVector> single_scales_;
  std::mutex mutex_;
};

/// Null unless what the usual levels take for a null space turns out to be a weakly linked region.
OperatorPtr resolving_weak_links(const SparsePtr& matrix, const OperatorPtr& usual,
                                 const AmgOptions& options) {
  const DType dtype = matrix->dtype();
  if (dtype != widened(dtype) || coverage_of(usual) != Coverage::all_but_null_space) return nullptr;
  // Rows that all add up to 0 are plainly singular.
  if (reduced(ReduceOp::max,
              abs_of(row_sums_of(matrix)) - 16 * epsilon_of(dtype) * row_sums_of(abs_of(matrix))) <= 0)
    return nullptr;
  try {
    const OperatorPtr fine = multigrid_operator(matrix, {.options = options, .resolves_weak_links = true});
    return coverage_of(fine) == Coverage::all_errors ? fine : nullptr;
  } catch (const SingularError&) {
    return nullptr;
  }
}

void check_amg_options(const AmgOptions& options) {
  // The coarsest level is dense: 4096 rows take 134 MB for each of a few copies.
  constexpr Index most_coarsest = 4096;
  constexpr Index most_block_size = 64;
  if (options.block_size < 0 || options.block_size > most_block_size)
    fail<Error>("amg: block_size is ", options.block_size, ", but must be between 0 and ", most_block_size);
  if (!(options.strength >= 0 && options.strength <= 1))
    fail<Error>("amg: strength is ", options.strength, ", but must be between 0 and 1");
  if (options.coarsest_size < 1 || options.coarsest_size > most_coarsest)
    fail<Error>("amg: coarsest_size is ", options.coarsest_size, ", but must be between 1 and ",
                most_coarsest);
}

}  // namespace

OperatorPtr multigrid_operator(const SparsePtr& matrix, MultigridRequest request) {
  if (matrix->rows == 0) return matrix_operator(matrix, "algebraic multigrid with no levels");
  return std::make_shared<Multigrid>(matrix->dtype(), std::make_shared<Hierarchy>(matrix, std::move(request)),
                                     1);
}

Preconditioner multigrid_choice(const DensePtr& modes, const AmgOptions& options) {
  constexpr Index most_modes = 64;
  check_amg_options(options);
  if (modes && modes->rows > 0) {
    if (modes->cols < 1 || modes->cols > most_modes)
      fail<ShapeError>("amg: the modes are ", modes->rows, " x ", modes->cols,
                       ", but need a row for each unknown, and between 1 and ", most_modes, " columns");
    if (!std::isfinite(reduced(ReduceOp::abs_max, {Kind::matrix, modes})))
      fail<Error>("amg: the modes have a NaN or an infinity");
  }
  const auto build = [=](const SparsePtr& matrix) {
    require_finite(matrix);
    const OperatorPtr usual = multigrid_operator(matrix, {options, modes});
    const OperatorPtr fine = modes ? nullptr : resolving_weak_links(matrix, usual, options);
    return fine ? fine : usual;
  };
  return Preconditioner({.build = build,
                         .ignores_order = !modes && options.block_size == 0,
                         .multigrid = std::make_shared<MultigridRequest>(MultigridRequest{options, modes})});
}

}  // namespace lacuna::detail

lacuna::Preconditioner lacuna::amg(const AmgOptions& options) {
  return detail::multigrid_choice(nullptr, options);
}
