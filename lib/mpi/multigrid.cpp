// Multigrid whose large levels span the ranks. Each rank has a copy of the small ones, as an ordinary
// hierarchy.
#include "mpi/multigrid.hpp"

#include "base/message.hpp"
#include "lacuna/mpi/solver.hpp"
#include "mpi/coarsening.hpp"
#include "mpi/entries.hpp"
#include "solve/multigrid/multigrid.hpp"

namespace lacuna::detail {
namespace {

// Aggregates stay within ranks, so they stall where each rank has few rows. Such a level is gathered up to
// this size.
constexpr Index most_stalled_rows = 16 * most_gathered_rows;

Index shared_block_size(const DistributedRows& matrix, Index given) {
  const Index rows = matrix.rows->count();
  if (given > 0 && rows % given != 0)
    fail<ShapeError>("amg: the rank has ", rows, " rows, which block_size ", given, " doesn't divide");
  if (given > 0) return given;
  // A rank with few rows can't tell.
  constexpr Index least_rows = 256;
  Communicator& ranks = matrix.communicator();
  const Index own = rows >= least_rows ? unknowns_per_node(matrix.own->pattern->csr) : 0;
  const auto size =
      static_cast<Index>(ranks.combined(ReduceOp::max, static_cast<double>(greater<Index>(own, 1))));
  return ranks.holds_anywhere((own > 0 && own != size) || rows % size != 0) ? 1 : size;
}

DensePtr shared_modes(const DensePtr& given, const DistributedRows& matrix, Index block_size) {
  const Index rows = matrix.rows->count();
  const DType dtype = matrix.dtype();
  Communicator& ranks = matrix.communicator();
  const auto count = static_cast<Index>(
      ranks.combined(ReduceOp::max, given && given->rows > 0 ? static_cast<double>(given->cols) : 0));
  if (count == 0 && !given) return block_size > 1 ? translations(dtype, rows, block_size) : nullptr;
  if (rows > 0 && (!given || given->rows != rows || given->cols != count))
    fail<ShapeError>("amg: the rank has ", rows, " rows, so its modes must be ", rows, " x ",
                     greater<Index>(count, 1));
  if (rows > 0 && is_complex(given->dtype) && !is_complex(dtype))
    fail<Error>("amg: the modes are complex, but the matrix is real");
  const double largest =
      ranks.combined(ReduceOp::max, rows > 0 ? reduced(ReduceOp::abs_max, {Kind::matrix, given}) : 0);
  const DensePtr modes = dense_allocated(current_device(), dtype, rows, count, Layout::row_major);
  if (rows > 0) assign_to(modes, AnyExpression(Kind::matrix, given) / (largest > 0 ? largest : 1));
  return modes;
}

DensePtr gathered_modes(const PartitionState& rows, const DensePtr& modes) {
  if (!modes) return nullptr;
  const std::string bytes = rows.communicator->all_gather(host_bytes(*reshaped(*modes, 1)), rows.starts,
                                                          modes->cols * size_of(modes->dtype));
  return reshaped(*device_vector(modes->dtype, bytes).state(), modes->cols);
}

class SharedMultigrid final : public Operator, public ErrorEstimator {
 public:
  SharedMultigrid(const DistributedPtr& given, const MultigridRequest& request, bool is_hermitian)
      : Operator(given->dtype(), given->rows->count(), given->rows->count()),
        options_(request.options),
        inner_(given->rows),
        noise_(noise_of(dtype)),
        size_(unset_doubles(1).state()) {
    const DType wide = widened(dtype);
    DistributedPtr a = wide == dtype ? given : blockwise(*given, wide);
    const Index block_size = shared_block_size(*a, options_.block_size);
    const DensePtr modes = shared_modes(request.modes, *a, block_size);
    const FinestScales finest =
        finest_scales({OperatorPtr(distributed_operator(a)), a->joined(), inner_}, is_hermitian, !modes);
    if (finest.left) a = rescaled(*a, *finest.left, finest.right, wide);
    is_hermitian_ = finest.is_hermitian;
    auto level = std::make_unique<SharedLevel>(a, std::nullopt, noise_, is_hermitian_, modes != nullptr);
    outer_.emplace(outer_scales(finest, level->scales, wide, inner_));
    cycle_dtype_ = options_.single_precision && outer_->suit_single_precision ? narrowed(wide) : wide;
    build_cycle(std::move(level), block_size, modes);
  }

  /// As on one process, the cycle sees a vector whose largest element is 1.
  void apply(const DensePtr& in, const DensePtr& out) override {
    const AnyVector r(in);
    inner_.run({{r, r, ReduceOp::abs_max, size_}});
    if (rows > 0) rescale(outer_->in, r, size_, true, cycle_->input());
    cycle_->run();
    if (rows > 0) rescale(outer_->out, cycle_->output(), size_, false, AnyVector(out));
  }

  Coverage coverage() override { return coverage_; }

  std::string describe() const override {
    return text("algebraic multigrid across the ranks, whose cycle runs in ",
                real_of(cycle_dtype_) == DType::f32 ? "single" : "double", " precision:",
                table_of_levels(sizes_, shared_levels_, "on every rank, with the levels below it"));
  }

 private:
  AnyExpression scaled_operator(const DistributedRows& given, const AnyVector& left,
                                const AnyVector& right) const {
    const DistributedPtr scaled = rescaled(given, left, right, cycle_dtype_);
    if (given.rows == given.cols) optimize(*scaled);
    return OperatorPtr(distributed_operator(scaled));
  }

  void build_cycle(std::unique_ptr<SharedLevel> level, Index block_size, DensePtr modes) {
    std::vector<Cycle::Stage> stages;
    Cycle::Bottom bottom;
    bool has_null_space = false;
    for (;;) {
      const DistributedRows& a = *level->a;
      const Index total = a.rows->total();
      sizes_.push_back({total, a.all_entries});
      has_null_space = has_null_space || LostRows{level->mass, level->scales}.exist(inner_);
      std::optional<SharedTransfers> transfers;
      if (total > most_gathered_rows) {
        transfers = modes ? coarsen_shared_nodes(*level, is_hermitian_, block_size, modes, options_.strength)
                          : coarsen_shared_scalars(*level, is_hermitian_, options_.strength);
        if (has_stalled(total, transfers->restriction->rows->total())) transfers.reset();
      }
      if (!transfers && total <= most_stalled_rows) {
        bottom = gathered_bottom(*level, block_size, modes);
        break;
      }
      stages.push_back({a.rows->count(), scaled_operator(a, level->scales, level->scales),
                        smoother_weights(stages.size(), sizes_.front(), is_hermitian_)});
      if (!transfers) break;

      const auto& [p, r, coarse_modes] = *transfers;
      const DistributedPtr coarse = distributed_product(*r, *distributed_product(a, *p));
      const AnyVector fine_mass = r->halo->extended(level->mass);
      auto next = std::make_unique<SharedLevel>(coarse, restricted_mass(*r->joined(), fine_mass), noise_,
                                                is_hermitian_, modes != nullptr);
      const AnyVector inverses = reciprocals(level->scales);
      stages.back().interpolation = scaled_operator(*p, inverses, next->scales);
      stages.back().restriction = scaled_operator(*r, next->scales, inverses);
      modes = coarse_modes;
      if (modes) block_size = modes->cols;
      level = std::move(next);
    }
    shared_levels_ = stages.size();
    if (has_null_space || coverage_ == Coverage::all_but_null_space) {
      coverage_ = Coverage::all_but_null_space;
    } else if (sizes_.size() > 1) {
      coverage_ = Coverage::all_errors;
    }
    // Ranks may differ in their devices, and so in their rounding.
    coverage_ = static_cast<Coverage>(
        level->a->communicator().combined(ReduceOp::min, static_cast<double>(coverage_)));
    cycle_.emplace(std::move(stages), std::move(bottom), cycle_dtype_, 1);
  }

  /// The matrix is gathered without its scales, which would hide that the constant vector is nearly null.
  Cycle::Bottom gathered_bottom(const SharedLevel& level, Index block_size, const DensePtr& modes) {
    const PartitionPtr partition = level.a->rows;
    const DType wide = level.a->dtype();
    const AnyVector is_kept = vector_of({Op::sign, {level.scales}}, partition->count());
    const SparsePtr whole = whole_on_every_rank(*rescaled(*level.a, is_kept, is_kept, wide));
    MultigridRequest request{options_, gathered_modes(*partition, modes), is_hermitian_, false};
    request.options.block_size = block_size;
    const OperatorPtr inverse = multigrid_operator(whole, request);
    coverage_ = coverage_of(inverse);
    const AnyVector inverses = reciprocals(level.scales);
    return {partition->count(), [=](const AnyVector& in, AnyVector out) {
              const AnyVector right = whole_on_every_rank(
                  *partition, unset_vector(wide, partition->count()) = hadamard_of(inverses, in));
              out = hadamard_of(inverses, elements_of(vector_of(inverse * right, partition->total()),
                                                      partition->first(), partition->count()));
            }};
  }

  AmgOptions options_;
  DistributedInnerProduct inner_;
  double noise_;
  DensePtr size_;
  bool is_hermitian_ = true;
  Coverage coverage_ = Coverage::rough_errors;
  DType cycle_dtype_ = DType::f64;
  std::optional<OuterScales> outer_;
  std::optional<Cycle> cycle_;
  std::vector<LevelSize> sizes_;
  std::size_t shared_levels_ = 0;
};

}  // namespace

DensePtr distributed_rigid_body_modes(const Partition& ranks, const DensePtr& own_points) {
  DensePtr modes;
  ranks.together([&] {
    const Extents extents = rigid_body_extents(*own_points);
    if (extents.rows != ranks.local_size())
      fail<ShapeError>("rigid_body_modes: the rank has ", ranks.local_size(), " rows, but its points have ",
                       extents.rows, " coordinates");
    constexpr Index most_axes = 3;
    std::vector<RankPart> sums(most_axes, {ReduceOp::sum, 0});
    for (Index axis = 0; axis < own_points->cols; ++axis)
      sums[axis].value = reduced(ReduceOp::sum, AnyVector(dense_part(*own_points, all, axis)));
    state_of(ranks)->communicator->combine(sums);
    std::string centre;
    for (const RankPart& sum : sums)
      pack(centre,
           sum.value.real() / static_cast<double>(greater<Index>(ranks.size() / own_points->cols, 1)));
    modes =
        dense_allocated(current_device(), own_points->dtype, extents.rows, extents.cols, Layout::row_major);
    set_modes_about(device_vector(DType::f64, centre), own_points, modes);
  });
  return modes;
}

OperatorPtr shared_multigrid(const DistributedPtr& matrix, const MultigridRequest& request,
                             bool is_hermitian) {
  return std::make_shared<SharedMultigrid>(matrix, request, is_hermitian);
}

}  // namespace lacuna::detail
