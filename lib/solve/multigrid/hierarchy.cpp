#include "solve/multigrid/hierarchy.hpp"

#include <iomanip>
#include <sstream>

#include "base/message.hpp"
#include "base/watcher.hpp"
#include "formats/packed_copies.hpp"
#include "lacuna/formats/format.hpp"
#include "solve/multigrid/coarse_solver.hpp"
#include "storage/symbolic.hpp"

namespace lacuna::detail {
namespace {

// One dense product replaces the launches of all levels this small. On an H100 that saves 2 to 3% of a solve,
// and 2500 rows save no more.
constexpr Index most_collapsed_rows = 1024;

// Larger transfers stay in CSR. On an H100 another format makes a solve 2 to 5% faster, but adds up to 1.4 ms
// to the set-up and half the matrix's size to the memory.
constexpr Index most_converted_entries = 250'000;

// Aggregates stay within processes, so they stall where each has few rows. Such a level is replicated up to
// this size.
constexpr Index most_stalled_rows = 16 * most_gathered_rows;

void choose_formats(const std::vector<CycleLevel>& levels) {
  const auto choose = [](const SparsePtr& matrix, bool may_copy) {
    may_copy ? optimize(current_device(), matrix) : set_format(current_device(), matrix, Format::csr);
  };
  for (const CycleLevel& level : levels) {
    choose(level.a->diagonal_block(),
           !levels.front().a->is_thin() || level.a->total_entries() <= most_converted_entries);
    if (!level.interpolation) continue;
    for (const SparsePtr& transfer :
         {level.interpolation->diagonal_block(), level.restriction->diagonal_block()})
      choose(transfer, transfer->values->rows <= most_converted_entries);
  }
}

/// The share of a row's norm that rounding may have left in its sum, with room for a few levels.
double noise_of(DType given, bool resolves_weak_links) {
  if (resolves_weak_links) return 2 * epsilon_of(widened(given));
  return real_of(given) == DType::f32 ? 2e-7 : 1e-12;
}

SplitMatrix split_of(const SparsePtr& a, bool is_hermitian) {
  if (is_hermitian) return {a, {}};
  const SparsePtr adjoint = formed(detail::adjoint(a));
  return {formed(0.5 * a + 0.5 * adjoint), formed(0.5 * a - 0.5 * adjoint)};
}

bool has_lost_rows(const LostRows& level, const InnerProduct& inner) {
  return inner.reduced(ReduceOp::max, where(level.scales <= 0.0, level.mass, 0.0)) > 0;
}

}  // namespace

Hierarchy::Hierarchy(const LinearSystem& system, NearNullSpace space, MultigridRequest request)
    : inner_(system.inner()),
      request_(std::move(request)),
      method_(request_.coarsening.value()),
      block_size_(space.nodes.size),
      values_(compute(system, &space).value()) {
  choose_formats(values_.levels);
  if (!values_.to_replicate) return;
  request_.is_hermitian = values_.is_hermitian;
  replicated_.emplace(*values_.to_replicate, space, request_);
  values_.to_replicate.reset();
}

bool Hierarchy::refresh(const LinearSystem& system) {
  std::optional<HierarchyValues> next = compute(system, nullptr);
  if (!next || (replicated_ && !replicated_->refresh(next->to_replicate.value()))) return false;
  for (std::size_t number = 0; number < next->levels.size(); ++number) {
    for (const auto member : {&CycleLevel::a, &CycleLevel::interpolation, &CycleLevel::restriction}) {
      if (const SystemPtr& kept = values_.levels[number].*member)
        kept->assign_values(*(next->levels[number].*member));
    }
  }
  if (next->coarse_inverse) assign_to(values_.coarse_inverse, {Kind::matrix, next->coarse_inverse});
  values_.scales.in = next->scales.in;
  values_.scales.out = next->scales.out;
  values_.scales.gain = next->scales.gain;
  values_.lost_rows.swap(next->lost_rows);
  values_.null_shares = next->null_shares;
  coverage_.reset();
  return true;
}

Cycle Hierarchy::cycle(Index columns) const {
  return {values_.levels,
          replicated_ ? replicated_->coarse_solver() : dense_coarse_solver(values_.coarse_inverse),
          values_.cycle_dtype, columns};
}

Coverage Hierarchy::coverage() {
  if (coverage_) return *coverage_;
  // An eigenvalue of 100 times the noise gives a share of 0.01. A cycle in single precision can't resolve a
  // smaller one.
  const double most_share = request_.resolves_weak_links ? 0.3 : 0.01;
  const DensePtr& shares = values_.null_shares;
  const Coverage below = replicated_ ? replicated_->coverage()
                         : !shares   ? Coverage::rough_errors
                         : reduced(ReduceOp::sum, AnyVector(shares)) <= most_share
                             ? Coverage::all_errors
                             : Coverage::all_but_null_space;
  // Processes may differ in their devices, and so in their rounding.
  if (inner_->holds_anywhere(below == Coverage::all_but_null_space) ||
      std::ranges::any_of(values_.lost_rows,
                          [&](const LostRows& level) { return has_lost_rows(level, *inner_); }))
    return coverage_.emplace(Coverage::all_but_null_space);
  return coverage_.emplace(values_.sizes.size() > 1 ||
                                   !inner_->holds_anywhere(below == Coverage::rough_errors)
                               ? Coverage::all_errors
                               : Coverage::rough_errors);
}

bool Hierarchy::add_coarsening(const Level& level, const SplitMatrix& split, NearNullSpace& space) {
  // A level that kept more of the rows wouldn't be worth its cost.
  constexpr double stalled_above = 0.7;
  // Coarse nodes have many more neighbours. With a threshold that halves on each level, topology's third
  // level has 0.6 times the entries, for 4% more iterations.
  const double share = method_.has_mixed_units ? std::ldexp(1.0, -static_cast<int>(coarsenings_.size())) : 1;
  Coarsening next = method_.coarsen(level, split, space, share * request_.options.strength);
  const double coarse_rows = inner_->combined(ReduceOp::sum, static_cast<double>(next.coarse_rows));
  if (coarse_rows == 0 || coarse_rows > stalled_above * static_cast<double>(level.a->total_rows()))
    return false;
  space = std::exchange(next.near_null_space, {});
  coarsenings_.push_back(std::move(next));
  return true;
}

std::optional<HierarchyValues> Hierarchy::compute(const LinearSystem& system, NearNullSpace* space) {
  const bool is_first = space != nullptr;
  const bool is_local = system.is_local();
  FinestMatrix finest = finest_matrix(
      system, is_first && request_.is_hermitian ? *request_.is_hermitian : system.is_hermitian(),
      !method_.has_mixed_units);
  const LevelTraits traits{finest.is_hermitian, method_.has_mixed_units,
                           noise_of(system.dtype(), request_.resolves_weak_links)};
  std::optional level = measure_level(finest.a, std::nullopt, traits);
  const DType wide = finest.a->dtype();
  const OuterScales scales = outer_scales(finest, level->scales, wide, *inner_);
  const bool is_single =
      request_.options.single_precision && !request_.resolves_weak_links && scales.suit_single_precision;
  HierarchyValues values{scales, is_single ? narrowed(wide) : wide, finest.is_hermitian};
  if (!is_first && (values.cycle_dtype != values_.cycle_dtype || values.is_hermitian != values_.is_hermitian))
    return std::nullopt;
  finest.a = nullptr;

  std::vector<CycleLevel> to_collapse;
  DensePtr inverse;
  for (std::size_t number = 0;; ++number) {
    Watcher::tell();
    const Index rows = level->a->total_rows();
    values.sizes.push_back({rows, level->a->total_entries()});
    if (number > 0) values.lost_rows.push_back({level->mass, level->scales});
    if (is_local && rows <= request_.options.coarsest_size) {
      const PseudoInverse exact = pseudo_inverse(*level, traits.noise);
      inverse = exact.matrix;
      values.null_shares = exact.null_shares.state();
      break;
    }

    SystemPtr p;
    SystemPtr r;
    if (is_local || rows > most_gathered_rows) {
      const SplitMatrix split = split_of(
          method_.reads_ghosts ? level->subdomain.matrix : level->a->diagonal_block(), traits.is_hermitian);
      if (is_first ? add_coarsening(*level, split, *space) : number < coarsenings_.size()) {
        if (!is_first && inner_->holds_anywhere(coarsenings_[number].is_outdated(*level, split)))
          return std::nullopt;
        p = coarsenings_[number].interpolation(*level, split, Side::right);
        r = (split.skew ? coarsenings_[number].interpolation(*level, split, Side::left) : p)->adjoint();
      }
    }
    if (!p && !is_local && rows <= most_stalled_rows) {
      values.to_replicate.emplace(*level);
      break;
    }

    const bool is_small = is_local && current_device().info().is_gpu && rows <= most_collapsed_rows &&
                          rows * rows <= system.total_entries();
    const DType dtype = is_small ? wide : values.cycle_dtype;
    CycleLevel& made = (is_small ? to_collapse : values.levels).emplace_back();
    made.smoother = request_.smoother({number, rows, level->a->total_entries(), traits.is_hermitian});
    if (!p) {
      made.a = scaled_copy(*level->a, level->scales, level->scales, dtype);
      break;
    }

    Watcher::tell();
    SystemPtr coarse = galerkin_product(*r, *level->a, *p);
    // A mesh's levels have at most about the finest's entries. Those of a web graph have more, and the next
    // product then takes many times the whole set-up's usual time.
    if (is_first && request_.limits_fill &&
        2 * coarse->total_entries() > 3 * greater<Index>(values.sizes.front().entries, 1 << 18))
      fail<OutOfMemory>("amg: the coarse levels fill in");
    if (is_first && !request_.expects_updates) {
      forget_symbolic(*p->diagonal_block()->pattern);
      p->diagonal_block()->pattern->evict();
    }
    AnyVector mass = restricted_mass(*r, level->mass);
    const auto units =
        finest.is_relaxed ? std::optional(relaxed_units(*coarse, traits.is_hermitian)) : std::nullopt;
    if (units) {
      coarse = scaled_copy(*coarse, units->rows, units->cols, wide);
      mass = hadamard(hadamard(units->rows, mass), units->cols);
    }
    Level next = measure_level(coarse, mass, traits);
    const auto with_units = [&](AnyVector Scales::*side) {
      return units ? vector_of(hadamard(*units.*side, next.scales), coarse->rows()) : next.scales;
    };
    const AnyVector inverses = reciprocals(level->scales);
    made.a = scaled_copy(*level->a, level->scales, level->scales, dtype);
    made.interpolation = scaled_copy(*p, inverses, with_units(&Scales::cols), dtype);
    made.restriction = scaled_copy(*r, with_units(&Scales::rows), inverses, dtype);
    level.emplace(std::move(next));
  }
  values.coarse_inverse = collapsed(to_collapse, inverse);
  return values;
}

std::string Hierarchy::describe() const {
  Index bytes = 0;
  for (const CycleLevel& level : values_.levels) {
    for (const SystemPtr& matrix : {level.a, level.interpolation, level.restriction})
      bytes +=
          matrix ? matrix->total_entries() * (size_of(matrix->dtype()) + 4) + 4 * matrix->total_rows() : 0;
  }
  if (const DensePtr& inverse = values_.coarse_inverse)
    bytes += inverse->rows * inverse->cols * size_of(inverse->dtype);
  const std::vector<LevelSize>& sizes = values_.sizes;
  std::ostringstream out;
  out << "algebraic multigrid " << (inner_->is_local() ? "" : "across the ranks, ") << "with " << sizes.size()
      << (sizes.size() == 1 ? " level" : " levels");
  if (block_size_ > 1) out << " and " << block_size_ << " unknowns at a node";
  out << ", whose cycle runs in " << (real_of(values_.cycle_dtype) == DType::f32 ? "single" : "double")
      << " precision on " << std::fixed << std::setprecision(1) << static_cast<double>(bytes) / 1e6
      << " MB of matrices:\n  level        rows      entries";
  for (std::size_t number = 0; number < sizes.size(); ++number) {
    out << '\n'
        << std::setw(7) << number << std::setw(12) << sizes[number].rows << std::setw(13)
        << sizes[number].entries;
    if (number >= values_.levels.size())
      out << (replicated_ ? "  on every rank, with the levels below it" : "  in one dense matrix");
  }
  return out.str();
}

}  // namespace lacuna::detail
