#include "solve/direct/scaled_factors.hpp"

#include "solve/direct/costs.hpp"
#include "solve/direct/elimination_plan.hpp"
#include "solve/system/probe_vector.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

/// `units` is a guess at the columns' scales.
Scales scales_for(const SparsePtr& matrix, Symmetry symmetry, const AnyVector& units) {
  // Each sweep halves the logarithm of the spread of the rows' norms.
  constexpr int sweeps = 6;
  if (symmetry == Symmetry::definite)
    return symmetric_scales(matrix, unset_doubles(matrix->rows) = 1.0 / sqrt(abs(diagonal(matrix))), 0);
  return symmetry == Symmetry::none ? equilibrating_scales(matrix, units)
                                    : symmetric_scales(matrix, units, sweeps);
}

AnyVector balanced_units(const SparsePtr& matrix, Symmetry symmetry, Balancing effort = Balancing::full) {
  const auto root = [](const AnyExpression& value) { return sqrt(value); };
  const Scales scales = balancing_scales(matrix, effort);
  return symmetry == Symmetry::none ? scales.cols
                                    : vector_of(hadamard(root(scales.rows), root(scales.cols)), matrix->rows);
}

SparsePtr scaled_by(const SparsePtr& matrix, const Scales& scales) {
  const DType wide = widened(matrix->dtype());
  return scaled_copy(*(matrix->dtype() == wide ? matrix : formed(matrix, wide)), scales.rows, scales.cols,
                     wide);
}

/// A diagonal without zeros gives the units at once, which Ruiz's sweeps only approach.
AnyVector units_of_diagonal(const SparsePtr& matrix) {
  const AnyVector pivots = unset_doubles(matrix->rows) = abs(diagonal(matrix));
  return first_bad_pivot(*matrix) < 0 ? vector_of(1.0 / sqrt(pivots), matrix->rows)
                                      : balanced_units(matrix, Symmetry::hermitian);
}

/// A singular structure can't be equilibrated, and each further sweep drives the scales apart. Six put a
/// star's hub 2^43 from its 20,000 leaves, which magnified the null vectors that rounding leaves in an
/// answer.
Scales scales_to_regularise(const SparsePtr& matrix, bool is_symmetric, bool has_singular_structure) {
  if (!is_symmetric) return scales_for(matrix, Symmetry::none, balanced_units(matrix, Symmetry::none));
  const AnyVector units = units_of_diagonal(matrix);
  return has_singular_structure ? symmetric_scales(matrix, units, 1)
                                : scales_for(matrix, Symmetry::hermitian, units);
}

/// Each scale depends on its own row or column alone. Balancing instead passes factors on from neighbour to
/// neighbour: they span 1e50 along a path of 100 edges that weigh 1 and 10 in turn.
Scales scales_in_given_units(const SparsePtr& matrix, bool is_symmetric) {
  const AnyVector ones = unset_doubles(matrix->rows) = 1.0;
  return is_symmetric ? symmetric_scales(matrix, ones, 1) : equilibrating_scales(matrix, ones);
}

/// Whether many rows have a tiny diagonal entry, and no neighbour whose elimination would enlarge it.
/// Threshold pivoting then wrecks an order that was made for the diagonal: a lattice of 200^2 points took 22
/// s, and takes 0.3 with a matching.
bool has_stranded_pivots(const SparsePtr& scaled) {
  const Index rows = scaled->rows;
  if (rows < smallest_dissected) return false;
  const auto largest_of = [](const AnyExpression& matrix) {
    return AnyExpression(Op::row_reduction, {matrix}, RowReduction{RowReduction::Of::max}, DType::f64);
  };
  const auto are_many = [&](const AnyExpression& mask) {
    return 20 * reduced(ReduceOp::sum, mask) > static_cast<double>(rows);
  };
  const SparsePtr magnitudes = formed(abs(scaled));
  const AnyVector least = vector_of(3e-3 * largest_of(magnitudes), rows);
  const AnyVector is_weak = vector_of(diagonal(magnitudes) < least, rows);
  return are_many(is_weak) &&
         are_many(is_weak && largest_of(magnitudes * diagonal_matrix(1.0 - is_weak)) < least);
}

}  // namespace

SparsePtr symmetrically_scaled(const SparsePtr& matrix) {
  return scaled_by(matrix, scales_for(matrix, Symmetry::hermitian, units_of_diagonal(matrix)));
}

/// A shift of the diagonal replaces the tiny pivots of any factoriser, and refinement undoes it for the rest.
/// It fails if a null vector starts a Jordan chain, which a Hermitian matrix has none of.
FactorCheck ScaledFactors::factor(const PivotingAttempt& attempt, bool is_last) {
  using Finding = FactorCheck::Finding;
  if (!regularizes_) return factor_unchanged(attempt, is_last);
  const bool is_symmetric = attempt.variant.symmetry != Symmetry::none || is_hermitian(matrix_);
  const bool has_singular_structure = is_structurally_singular(matrix_);
  is_singular_ = is_singular_ || has_singular_structure;
  if (!is_singular_) {
    const FactorCheck plain = factor_unchanged(attempt, false);
    if (plain.finding == Finding::sound) return plain;
    is_singular_ = plain.finding == Finding::singular;
    // cuDSS replaces pivots that the host can still use, so that has its turn if it takes no time.
    constexpr double host_seconds = 0.1;
    if (!is_singular_ && !attempt.factoriser->is_on_host && factors_within(matrix_, host_seconds, true))
      return plain;
  }
  is_hasty_ = false;
  const Scales& scales =
      scales_.emplace(keeps_units_ ? scales_in_given_units(matrix_, is_symmetric)
                                   : scales_to_regularise(matrix_, is_symmetric, has_singular_structure));
  const SparsePtr scaled = scaled_by(matrix_, scales);
  const double shift = regularising_shift(matrix_->dtype());
  const auto passes = [&](const PivotingAttempt& way, const SparsePtr& changed,
                          bool replaces_pivots) -> FactorCheck {
    factors_.reset();
    factors_ = way.factoriser->factor({changed, way.variant.symmetry, way.variant.pivoting, is_repeatable_,
                                       replaces_pivots, attempt.analyses_anew});
    if (!factors_) return {};
    factors_->has_perturbed_pivots = true;
    const FactorCheck check =
        is_singular_ ? FactorCheck{} : check_factors(*factors_, scaled, precision_of(matrix_), false);
    return check.finding == Finding::sound ? check : check_regularised_factors(*factors_, scaled, shift);
  };
  const auto shifted_by = [&](double amount) {
    return formed(scaled + diagonal_matrix(unset_doubles(matrix_->rows) = amount));
  };
  FactorCheck check;
  // Any pivoting would put all of the shift's pivots off, into one dense block. Without it the factors grow
  // by the shift's inverse, which only a larger shift may survive.
  constexpr Index largest_dense_block = 1000;  // Two cores take 0.04 s for it.
  const bool would_delay_pivots =
      attempt.factoriser->is_on_host &&
      (has_singular_structure ? matrix_->rows > largest_dense_block
                              : is_hermitian(matrix_) && has_stranded_pivots(scaled));
  if (would_delay_pivots) {
    const Symmetry symmetry = is_hermitian(matrix_) ? Symmetry::hermitian : attempt.variant.symmetry;
    for (const double amount : {shift, 1e-8}) {
      if (check.finding != Finding::sound && amount >= shift)
        check = passes({&multifrontal_factoriser, {Pivoting::diagonal, symmetry}}, shifted_by(amount), false);
    }
  }
  // The shift's entries would fill in the order of the unshifted matrix's matching.
  const bool needs_new_order = attempt.factoriser->is_on_host &&
                               attempt.variant.pivoting == Pivoting::matched &&
                               matrix_->rows >= smallest_dissected;
  const PivotingAttempt anew{&multifrontal_factoriser, {Pivoting::partial, Symmetry::none}};
  if (check.finding != Finding::sound)
    check = passes(needs_new_order ? anew : attempt, shifted_by(shift), false);
  // LU's pivots are freer than LDLT's.
  if (check.finding != Finding::sound && is_last && attempt.variant.symmetry != Symmetry::none)
    check = passes(anew, shifted_by(shift), false);
  if (check.finding != Finding::sound && is_last && !is_symmetric) check = passes(attempt, scaled, true);
  met_zero_pivot_ = false;
  return check.finding == Finding::sound || !is_last ? check : FactorCheck{Finding::singular};
}

bool ScaledFactors::changes_units() const {
  const Scales given = scales_in_given_units(matrix_, is_hermitian(matrix_));
  const auto spread = [&](const AnyVector& own, const AnyVector& other) {
    return reduced(ReduceOp::max, own / other) / reduced(ReduceOp::min, own / other);
  };
  // Rounding both to powers of two may part them by 4 on each side.
  return !keeps_units_ &&
         spread(scales_.value().rows, given.rows) * spread(scales_.value().cols, given.cols) > 16;
}

/// A small condition number in any scaling proves that the matrix isn't singular. Equilibration is misled by
/// badly scaled columns, so if it does badly, balancing is tried too. Both miss units of the unknowns that
/// change smoothly, or from one region to the next. The magnitudes of solutions reveal those, and are tried
/// last.
FactorCheck ScaledFactors::factor_unchanged(const PivotingAttempt& attempt, bool is_last) {
  constexpr double good_enough = 1e6;
  const Symmetry symmetry = attempt.variant.symmetry;
  is_hasty_ = false;
  const bool starts_balanced =
      attempt.factoriser->needs_balanced_columns && symmetry == Symmetry::none && has_uneven_columns(matrix_);
  const auto units_for = [&](bool is_balanced) {
    return is_balanced ? balanced_units(matrix_, symmetry) : AnyVector(unset_doubles(matrix_->rows) = 1.0);
  };
  // On a small matrix, balancing takes several times as long as the factors.
  if (std::exchange(may_be_hasty_, false) && symmetry == Symmetry::none &&
      attempt.factoriser->needs_balanced_columns) {
    const FactorCheck hasty =
        try_scaling(attempt, is_last,
                    starts_balanced ? balanced_units(matrix_, symmetry, Balancing::rough) : units_for(false));
    is_hasty_ = hasty.finding == FactorCheck::Finding::sound && hasty.condition >= good_enough;
    const FactorCheck better = hasty.finding == FactorCheck::Finding::singular && hasty.condition > 1e20
                                   ? in_units_of_solutions(attempt, is_last, hasty)
                                   : hasty;
    if (better.finding == FactorCheck::Finding::sound) return better;
  }
  const AnyVector first = units_for(starts_balanced);
  FactorCheck best = try_scaling(attempt, is_last, first);
  const bool is_sound = best.finding == FactorCheck::Finding::sound;
  if ((is_sound && best.condition < good_enough) || symmetry == Symmetry::definite) return best;
  if (starts_balanced ? !is_sound : has_uneven_columns(matrix_)) {
    const FactorCheck other = try_scaling(attempt, is_last, units_for(!starts_balanced));
    if (other.finding > best.finding ||
        (other.finding == best.finding && (!is_sound || other.condition <= best.condition))) {
      best = other;
    } else if (is_sound) {
      best = try_scaling(attempt, is_last, first);
    }
  }
  // A symmetric scaling treats rows and columns alike, so it can't miss the units of the unknowns.
  if (best.finding != FactorCheck::Finding::singular || symmetry != Symmetry::none) return best;
  return in_units_of_solutions(attempt, is_last, best);
}

FactorCheck ScaledFactors::in_units_of_solutions(const PivotingAttempt& attempt, bool is_last,
                                                 const FactorCheck& best) {
  // Badly scaled factors give only rough units, so this repeats while the condition number falls steeply.
  for (double before = best.condition; factors_;) {
    const AnyVector units = units_of_solutions();
    if (!(reduced(ReduceOp::min, units) > 0) || !std::isfinite(reduced(ReduceOp::max, units))) break;
    const FactorCheck next = try_scaling(attempt, is_last, units);
    if (next.finding == FactorCheck::Finding::sound) return next;
    // A singular matrix's estimate is about 1 / epsilon in any good scaling, so only a far larger one is
    // worth another round.
    if (!(next.condition > 1e20 && next.condition < std::exchange(before, next.condition) / 1e3)) break;
  }
  return best;
}

/// Power steps on |inverse(A)| * |A|, whose leading eigenvector gives the least condition number (Bauer,
/// 1963).
AnyVector ScaledFactors::units_of_solutions() {
  const Index size = matrix_->rows;
  const SparsePtr magnitudes = formed(abs(matrix_), DType::f64);
  const AnyVector x = unset_vector(widened(matrix_->dtype()), size);
  AnyVector units = vector_of(scales_.value().cols, size);
  for (int step = 0; step < 2; ++step) {
    const AnyVector terms = vector_of(magnitudes * units, size);
    // Two right-hand sides, so that no unknown is small by chance.
    for (const std::uint64_t seed : {0, 1}) {
      solve(hadamard(terms, probe_vector(size, seed)), x.state(), false);
      units += abs(x);
    }
  }
  return units;
}

FactorCheck ScaledFactors::try_scaling(const PivotingAttempt& attempt, bool is_last, const AnyVector& units) {
  const auto [pivoting, symmetry] = attempt.variant;
  factors_.reset();
  const Scales& scales = scales_.emplace(scales_for(matrix_, symmetry, units));
  const SparsePtr scaled = scaled_by(matrix_, scales);
  if (pivoting == Pivoting::threshold && !is_last && has_stranded_pivots(scaled)) return {};
  FactorsPtr made =
      attempt.factoriser->factor({scaled, symmetry, pivoting, is_repeatable_, false, attempt.analyses_anew});
  met_zero_pivot_ = !made;
  if (!made && symmetry == Symmetry::definite) refuse_indefinite();
  if (!made) return {is_last ? FactorCheck::Finding::singular : FactorCheck::Finding::unstable};
  const FactorCheck check = check_factors(*made, scaled, precision_of(matrix_), is_last);
  factors_ = std::move(made);
  return check;
}

void ScaledFactors::solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint) {
  const auto scaled = [&](const AnyVector& scales, const AnyExpression& block) {
    return x->cols == 1 ? hadamard(scales, block) : diagonal_matrix(scales) * block;
  };
  const Scales& scales = scales_.value();
  const DensePtr right = unset_columns(widened(matrix_->dtype()), x->rows, x->cols);
  const DensePtr left = unset_columns(right->dtype, x->rows, x->cols);
  assign_to(right, scaled(is_adjoint ? scales.cols : scales.rows, b));
  factors_->solve(*right, *left, is_adjoint);
  assign_to(x, scaled(is_adjoint ? scales.rows : scales.cols, as_block(left)));
}

double ScaledFactors::log_determinant() {
  const double of_scaled = factors_->log_determinant();
  return of_scaled - log_of_product(scales_.value().rows) - log_of_product(scales_.value().cols);
}

}  // namespace lacuna::detail
