#include "solve/multigrid/hierarchy.hpp"

#include <iomanip>
#include <numbers>
#include <sstream>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "formats/packed_copies.hpp"
#include "lacuna/formats/format.hpp"
#include "solve/system/scaling.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {
namespace {

// One dense product replaces the launches of all levels this small. On an H100 that saves 2 to 3% of a solve,
// and 2500 rows save no more.
constexpr Index most_collapsed_rows = 1024;

// Larger transfers stay in CSR. On an H100 another format makes a solve 2 to 5% faster, but adds up to 1.4 ms
// to the set-up and half the matrix's size to the memory.
constexpr Index most_converted_entries = 250'000;

void choose_formats(const CycleMatrices& matrices) {
  Device& device = current_device();
  for (const CycleLevel& level : matrices.levels) {
    optimize(device, level.a);
    if (!level.interpolation) continue;
    for (const SparsePtr& transfer : {level.interpolation, level.restriction}) {
      if (transfer->values->rows > most_converted_entries)
        set_format(device, transfer, Format::csr);
      else
        optimize(device, transfer);
    }
  }
}

void copy_values(const SparsePtr& to, const SparsePtr& from) {
  if (!to) return;
  update_values(current_device(), to,
                [&](const DensePtr& values) { AnyVector{values} = AnyVector(from->values); });
  confirm_format(current_device(), to);
}

Index block_size_for(const SparsePtr& matrix, Index given) {
  if (given > 0 && matrix->rows % given != 0)
    fail<ShapeError>("amg: the matrix has ", matrix->rows, " rows, which block_size ", given,
                     " doesn't divide");
  return given > 0 ? given : unknowns_per_node(matrix->pattern->csr);
}

/// In the matrix's type and scaling, and each with a largest element of 1.
DensePtr finest_modes(const DensePtr& given, const FinestMatrix& finest, Index block_size) {
  const DType dtype = finest.a->dtype();
  if (!given) return block_size > 1 ? translations(dtype, finest.a->rows, block_size) : nullptr;
  if (given->rows != finest.a->rows)
    fail<ShapeError>("amg: the matrix has ", finest.a->rows, " rows, but the modes have ", given->rows);
  if (is_complex(given->dtype) && !is_complex(dtype))
    fail<Error>("amg: the modes are complex, but the matrix is real");
  const DensePtr modes =
      dense_allocated(current_device(), dtype, given->rows, given->cols, Layout::row_major);
  const double largest = reduced(ReduceOp::abs_max, {Kind::matrix, given});
  assign_to(modes, AnyExpression(Kind::matrix, given) / (largest > 0 ? largest : 1));
  return modes;
}

}  // namespace

std::vector<double> smoother_weights(std::size_t level_number, LevelSize finest, bool is_hermitian) {
  // Up to this mean row length, a second step on the finest level costs more than the iterations that it
  // saves: 15.9 ms against 15.2 on poisson3d, and 19.4 against 16.8 on triangles (H100).
  constexpr Index longest_one_step_row = 10;
  // Steps are stable below 2. Convection took 44, 36 and 33 iterations with weights of 1, 1.4 and 1.7.
  constexpr double jacobi_weight = 1.6;
  if (!is_hermitian) return {jacobi_weight, jacobi_weight};
  const bool has_two_steps = level_number > 0 || finest.entries > longest_one_step_row * finest.rows;
  const double lowest = has_two_steps ? 0.15 : 0.25;
  const double middle = (1 + lowest) / 2;
  const double offset = (1 - lowest) / 2 / std::numbers::sqrt2;
  return has_two_steps ? std::vector{1 / (middle + offset), 1 / (middle - offset)} : std::vector{1 / middle};
}

SplitMatrix split_of(const SparsePtr& a, bool is_hermitian) {
  if (is_hermitian) return {a, {}};
  const SparsePtr adjoint = formed(adjoint_of(a));
  return {formed(0.5 * a + 0.5 * adjoint), formed(0.5 * a - 0.5 * adjoint)};
}

bool has_stalled(Index rows, Index coarse_rows) {
  constexpr double stalled_above = 0.7;
  return coarse_rows == 0 || static_cast<double>(coarse_rows) > stalled_above * static_cast<double>(rows);
}

std::string table_of_levels(const std::vector<LevelSize>& sizes, std::size_t first_noted, const char* note) {
  std::ostringstream out;
  out << "\n  level        rows      entries";
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    out << '\n'
        << std::setw(7) << number << std::setw(12) << sizes[number].rows << std::setw(13)
        << sizes[number].entries;
    if (number >= first_noted) out << "  " << note;
  }
  return out.str();
}

Hierarchy::Hierarchy(const SparsePtr& matrix, MultigridRequest request)
    : request_(std::move(request)),
      block_size_(block_size_for(matrix, request_.options.block_size)),
      values_(compute(matrix, true).value()) {
  choose_formats(values_.matrices);
}

bool Hierarchy::refresh(const SparsePtr& matrix) {
  std::optional<HierarchyValues> next = compute(matrix, false);
  if (!next) return false;
  for (std::size_t number = 0; number < next->matrices.levels.size(); ++number) {
    for (const auto member : {&CycleLevel::a, &CycleLevel::interpolation, &CycleLevel::restriction})
      copy_values(values_.matrices.levels[number].*member, next->matrices.levels[number].*member);
  }
  if (next->matrices.bottom) assign_to(values_.matrices.bottom, {Kind::matrix, next->matrices.bottom});
  values_.scales.in = next->scales.in;
  values_.scales.out = next->scales.out;
  values_.scales.gain = next->scales.gain;
  values_.lost_rows.swap(next->lost_rows);
  values_.null_shares = next->null_shares;
  coverage_.reset();
  return true;
}

Coverage Hierarchy::coverage() {
  if (coverage_) return *coverage_;
  // An eigenvalue of 100 times the noise gives the first, and is beyond a cycle in single precision.
  const double most_share = request_.resolves_weak_links ? 0.3 : 0.01;
  const DensePtr& shares = values_.null_shares;
  const bool has_null_space =
      (shares && !(reduced(ReduceOp::sum, AnyVector(shares)) <= most_share)) ||
      std::ranges::any_of(values_.lost_rows, [](const LostRows& rows) { return rows.exist(InnerProduct()); });
  return coverage_.emplace(has_null_space                       ? Coverage::all_but_null_space
                           : shares || values_.sizes.size() > 1 ? Coverage::all_errors
                                                                : Coverage::rough_errors);
}

bool Hierarchy::add_coarsening(const LevelMatrix& level, const SplitMatrix& split, DensePtr& modes) {
  const double strength = request_.options.strength;
  Coarsening next =
      modes ? coarsen_nodes(level, split, coarsenings_.empty() ? block_size_ : modes->cols, modes, strength)
            : coarsen_scalars(level, split, strength);
  if (has_stalled(level.a->rows, next.coarse_rows)) return false;
  modes = std::exchange(next.coarse_modes, nullptr);
  coarsenings_.push_back(std::move(next));
  return true;
}

std::optional<HierarchyValues> Hierarchy::compute(const SparsePtr& matrix, bool is_first) {
  const bool by_nodes = block_size_ > 1 || request_.modes;
  const double noise =
      request_.resolves_weak_links ? 2 * epsilon_of(matrix->dtype()) : noise_of(matrix->dtype());
  FinestMatrix finest = finest_matrix(
      matrix, is_first && request_.is_hermitian ? *request_.is_hermitian : is_hermitian(matrix), !by_nodes);
  DensePtr modes = is_first ? finest_modes(request_.modes, finest, block_size_) : nullptr;
  const auto measured = [&](const SparsePtr& a, const std::optional<AnyVector>& mass) {
    LevelMatrix made = measure_level(a, mass, noise, by_nodes);
    if (by_nodes) tighten_scales(made.scales, a, InnerProduct());
    return made;
  };
  std::optional level = measured(finest.a, std::nullopt);
  const DType wide = finest.a->dtype();
  const OuterScales scales = outer_scales(finest, level->scales, wide, InnerProduct());
  const bool is_single =
      request_.options.single_precision && !request_.resolves_weak_links && scales.suit_single_precision;
  HierarchyValues values{{}, scales, is_single ? narrowed(wide) : wide, finest.is_hermitian, {}};
  if (!is_first && (values.cycle_dtype != values_.cycle_dtype || values.is_hermitian != values_.is_hermitian))
    return std::nullopt;
  finest.a = nullptr;

  CycleMatrices small;
  for (std::size_t number = 0;; ++number) {
    Watcher::tell();
    const Index rows = level->a->rows;
    values.sizes.push_back({rows, level->a->values->rows});
    if (number > 0) values.lost_rows.push_back({level->mass, level->scales});
    if (rows <= request_.options.coarsest_size) {
      const PseudoInverse inverse = pseudo_inverse(*level, noise);
      small.bottom = inverse.matrix;
      values.null_shares = inverse.null_shares.state();
      break;
    }
    const bool is_small =
        current_device().info().is_gpu && rows <= most_collapsed_rows && rows * rows <= matrix->values->rows;
    const DType dtype = is_small ? wide : values.cycle_dtype;
    CycleLevel& made = (is_small ? small : values.matrices).levels.emplace_back();
    made.weights = smoother_weights(number, {matrix->rows, matrix->values->rows}, values.is_hermitian);

    SparsePtr p;
    SparsePtr r;
    if (const SplitMatrix split = split_of(level->a, values.is_hermitian);
        is_first ? add_coarsening(*level, split, modes) : number < coarsenings_.size()) {
      p = coarsenings_[number].interpolation(*level, split, Side::right);
      r = formed(adjoint_of(split.skew ? coarsenings_[number].interpolation(*level, split, Side::left) : p));
    }
    if (!p) {
      made.a = scaled_copy(*level->a, level->scales, level->scales, dtype);
      break;
    }

    Watcher::tell();
    const SparsePtr coarse = formed(r * formed(level->a * p));
    if (is_first && !request_.expects_updates) {
      forget_symbolic(*p->pattern);
      p->pattern->evict();
    }
    LevelMatrix next = measured(coarse, restricted_mass(*r, level->mass));
    const AnyVector inverses = reciprocals(level->scales);
    made.a = scaled_copy(*level->a, level->scales, level->scales, dtype);
    made.interpolation = scaled_copy(*p, inverses, next.scales, dtype);
    made.restriction = scaled_copy(*r, next.scales, inverses, dtype);
    level.emplace(std::move(next));
  }
  values.matrices.bottom = collapsed(small);
  return values;
}

std::string Hierarchy::describe() const {
  Index bytes = 0;
  for (const CycleLevel& level : values_.matrices.levels) {
    for (const SparsePtr& matrix : {level.a, level.interpolation, level.restriction})
      bytes += matrix ? matrix->values->rows * (size_of(matrix->dtype()) + 4) + 4 * matrix->rows : 0;
  }
  if (const DensePtr& bottom = values_.matrices.bottom)
    bytes += bottom->rows * bottom->cols * size_of(bottom->dtype);
  std::ostringstream out;
  out << "algebraic multigrid with " << values_.sizes.size()
      << (values_.sizes.size() == 1 ? " level" : " levels");
  if (block_size_ > 1) out << " and " << block_size_ << " unknowns at a node";
  out << ", whose cycle runs in " << (real_of(values_.cycle_dtype) == DType::f32 ? "single" : "double")
      << " precision on " << std::fixed << std::setprecision(1) << static_cast<double>(bytes) / 1e6
      << " MB of matrices:"
      << table_of_levels(values_.sizes, values_.matrices.levels.size(), "in one dense matrix");
  return out.str();
}

}  // namespace lacuna::detail
