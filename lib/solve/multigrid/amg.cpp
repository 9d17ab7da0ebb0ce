// amg(): its options, and its second tries where it finds a null space.
#include "base/message.hpp"
#include "solve/multigrid/multigrid.hpp"
#include "solve/system/contrast.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

/// Null unless what the usual levels take for a null space turns out to be a weakly linked region.
OperatorPtr resolving_weak_links(const SystemPtr& system, const AmgOptions& options) {
  // Entries that were rounded to single precision can't tell a weak link from none.
  if (rows_add_up_to_zero(*system) ||
      system->inner()->holds_anywhere(precision_of(system->own_rows()) > epsilon_of(DType::f64)))
    return nullptr;
  try {
    OperatorPtr fine;
    system->together(
        [&] { fine = multigrid_operator(system, {.options = options, .resolves_weak_links = true}); });
    return coverage_of(fine) == Coverage::all_errors ? fine : nullptr;
  } catch (const SingularError&) {
    return nullptr;
  }
}

/// Unknowns in very different units can look like a null space too.
OperatorPtr on_balanced_matrix(const LinearSystem& system, const AmgOptions& options) {
  const Scales scales = balancing_scales(system);
  const OperatorPtr cycle = multigrid_operator(rescaled(system, scales.rows, scales.cols), {options});
  const auto diagonal = [&](const AnyVector& side) { return formed(diagonal_matrix(side), system.dtype()); };
  return composed_operator({diagonal(scales.rows), cycle, diagonal(scales.cols)}, system.rows(),
                           cycle->describe());
}

OperatorPtr build_amg(const SystemPtr& system, const DensePtr& modes, const AmgOptions& options,
                      bool expects_updates) {
  require_finite(system->own_rows());
  OperatorPtr usual = multigrid_operator(system, {options, modes, {}, expects_updates});
  if (system->inner()->holds_anywhere(modes != nullptr) || coverage_of(usual) != Coverage::all_but_null_space)
    return usual;
  if (system->has_uneven_columns()) return on_balanced_matrix(*system, options);
  const OperatorPtr fine = resolving_weak_links(system, options);
  return fine ? fine : usual;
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

OperatorPtr multigrid_for_block(const SystemPtr& block, const AmgOptions& options) {
  return build_amg(block, nullptr, options, false);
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
  const auto build = [=](const SystemPtr& system) { return build_amg(system, modes, options, true); };
  return Preconditioner({.build = build, .ignores_order = !modes && options.block_size == 0});
}

}  // namespace lacuna::detail

lacuna::Preconditioner lacuna::amg(const AmgOptions& options) {
  return detail::multigrid_choice(nullptr, options);
}
