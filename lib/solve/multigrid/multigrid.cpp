#include "solve/multigrid/multigrid.hpp"

#include "solve/multigrid/coarsening/near_null_space.hpp"
#include "solve/multigrid/hierarchy.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

class Multigrid final : public Operator {
 public:
  Multigrid(DType type, Index size, std::shared_ptr<Hierarchy> hierarchy, Index columns)
      : Operator(type, size * columns, size * columns),
        hierarchy_(std::move(hierarchy)),
        columns_(columns),
        cycle_(hierarchy_->cycle(columns)) {
    can_be_captured = hierarchy_->inner().is_local();
    has_adjoint = hierarchy_->values().is_hermitian;
    home = current_device().borrow(nullptr);
    abilities = std::make_shared<Abilities>(
        Abilities{.is_costly = true,
                  .spans_processes = true,
                  .works_in_place = true,
                  .coverage = [this] { return coverage(); },
                  .mixed_precision_core = [this] { return mixed_precision_core(); },
                  .for_columns =
                      [this](Index count) {
                        return std::make_shared<Multigrid>(dtype, rows / columns_, hierarchy_, count);
                      },
                  .workspace = mutex_});
  }

  /// The cycle sees a vector whose largest element is 1, so that single precision's range doesn't matter.
  void apply(const DensePtr& in, const DensePtr& out) override {
    const Turn turn = take_turn(mutex_);
    const OuterScales& scales = hierarchy_->values().scales;
    const auto apply_to = [&](const DensePtr& from, const DensePtr& to) {
      const AnyVector r(from);
      const DensePtr size = hierarchy_->inner().total(reduction(ReduceOp::abs_max, r)).state();
      rescale(scales.in, r, size, true, cycle_.input());
      cycle_.run();
      rescale(scales.out, cycle_.output(), size, false, AnyVector(to));
    };
    // A rank without rows still takes part in the exchanges.
    rows > 0 ? apply_by_columns(dtype, *in, *out, apply_to) : apply_to(in, out);
  }
  void apply_adjoint(const DensePtr& in, const DensePtr& out) override { apply(in, out); }

  bool refresh(const SystemPtr& values) override {
    require_finite(values->own_rows());
    if (!hierarchy_->refresh(*values)) return false;
    if (single_scales_) set_single_scales();
    return true;
  }

  std::string describe() const override { return hierarchy_->describe(); }

 private:
  Coverage coverage() {
    const Turn turn = take_turn(mutex_);
    return hierarchy_->coverage();
  }

  std::optional<MixedPrecisionCore> mixed_precision_core() {
    const Turn turn = take_turn(mutex_);
    const HierarchyValues& values = hierarchy_->values();
    if (&home->device() != &current_device() || !values.is_hermitian || dtype != widened(dtype) ||
        values.cycle_dtype == dtype)
      return std::nullopt;
    if (!single_scales_) single_scales_.emplace(unset_vector(DType::f32, rows));
    set_single_scales();
    return MixedPrecisionCore{*single_scales_, cycle_.input(), cycle_.output(), [this] { cycle_.run(); },
                              [&values] { return values.scales.gain * values.scales.gain; }};
  }

  void set_single_scales() {
    const AnyVector sizes = unset_vector(DType::f32, rows / columns_) = abs(hierarchy_->values().scales.in);
    DenseState repeated = *sizes.state();
    repeated.cols = columns_;
    repeated.col_stride = 0;
    assign_to(reshaped(*single_scales_->state(), columns_), as_block(std::make_shared<DenseState>(repeated)));
  }

  std::shared_ptr<Hierarchy> hierarchy_;
  Index columns_;
  Cycle cycle_;
  std::optional<AnyVector> single_scales_;
  WorkspaceMutex mutex_ = std::make_shared<std::recursive_mutex>();
};

SmootherPtr usual_smoother(const SmoothedLevel& level) {
  return level.is_hermitian ? chebyshev_smoother(level) : jacobi_smoother(level);
}

}  // namespace

OperatorPtr multigrid_operator(const SystemPtr& system, MultigridRequest request) {
  if (system->total_rows() == 0)
    return matrix_operator(system->diagonal_block(), "algebraic multigrid with no levels");
  NearNullSpace space = finest_near_null_space(*system, request.options.block_size,
                                               std::exchange(request.near_null_vectors, nullptr));
  if (!request.coarsening) request.coarsening = space.vectors ? nodal_aggregation() : scalar_aggregation();
  if (request.smoother == nullptr) request.smoother = usual_smoother;
  return std::make_shared<Multigrid>(
      system->dtype(), system->rows(),
      std::make_shared<Hierarchy>(*system, std::move(space), std::move(request)), 1);
}

}  // namespace lacuna::detail
