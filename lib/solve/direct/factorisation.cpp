#include "solve/direct/factorisation.hpp"

#include "base/message.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/costs.hpp"

namespace lacuna::detail {
namespace {

/// A shift then keeps the pattern, and so its analysis.
SparsePtr with_stored_diagonal(const SparsePtr& matrix) {
  return formed(matrix + diagonal_matrix(AnyVector(matrix->dtype(), matrix->rows)));
}

double operations_per_row(const SparsePtr& matrix) {
  return analysis_of(matrix)->plan.fill.operations / static_cast<double>(matrix->rows);
}

/// LU is more stable, and on a dense matrix or short columns about as fast.
bool gains_by_symmetry(const SparsePtr& matrix, const FactorRequest& options) {
  return !is_nearly_full(*matrix) &&
         ((!options.stays_on_host && has_gpu_factoriser()) ||
          operations_per_row(matrix) > simplicial_factoriser.costs.most_operations_per_row);
}

Symmetry symmetry_for(const SparsePtr& matrix, const FactorRequest& options) {
  const Factoring factoring = options.factoring;
  if (matrix->rows == 0 || factoring == Factoring::lu ||
      (factoring == Factoring::none && !gains_by_symmetry(matrix, options)))
    return Symmetry::none;
  // Rounding may make a tiny pivot negative, which LDLT can carry on from.
  if (is_hermitian(matrix))
    return factoring == Factoring::cholesky && !options.regularizes ? Symmetry::definite
                                                                    : Symmetry::hermitian;
  if (factoring == Factoring::cholesky)
    fail<Error>("cholesky: the matrix isn't symmetric or Hermitian; pass both triangles, or use lu()");
  if (is_complex(matrix->dtype()) && is_symmetric(matrix)) return Symmetry::complex_symmetric;
  if (factoring == Factoring::ldlt)
    fail<Error>("ldlt: the matrix isn't symmetric or Hermitian; pass both triangles, or use lu()");
  return Symmetry::none;
}

/// A matching or partial pivoting would take long to find out that the structure is singular, unless the
/// columns are short.
bool needs_structure_check(const PivotingAttempt& attempt) {
  const Pivoting pivoting = attempt.variant.pivoting;
  return !attempt.factoriser->is_dense && attempt.factoriser->costs.most_operations_per_row == HUGE_VAL &&
         (pivoting == Pivoting::matched || pivoting == Pivoting::partial);
}

}  // namespace

Factorisation::Factorisation(SparsePtr matrix, const FactorRequest& options)
    : matrix_(options.regularizes ? with_stored_diagonal(matrix) : std::move(matrix)),
      options_(options),
      symmetry_(symmetry_for(matrix_, options)),
      factors_(matrix_, options.is_repeatable, options.regularizes, options.is_refined) {
  if (matrix_->rows == 0) {
    description_ = "It is empty";
    return;
  }
  if (symmetry_ == Symmetry::definite && first_bad_pivot(*matrix_, true) >= 0) refuse_indefinite();
  if (options.keeps_units) factors_.keep_units();
  try {
    attempts_ = planned_attempts();
    factor_from(0);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("solve: the host has no room to factor ", matrix_->rows, " rows; iterate instead");
  }
}

std::vector<PivotingAttempt> Factorisation::planned_attempts() const {
  // Only the sparse factorisers have LDLT, or can replace a pivot.
  const bool is_dense = is_nearly_full(*matrix_) && !options_.regularizes && !options_.needs_inertia;
  const double operations = is_dense ? HUGE_VAL : operations_per_row(matrix_);
  const bool has_order = is_dense || symmetry_ == Symmetry::definite || analysis_of(matrix_)->plan.order;
  std::vector<const Factoriser*> factorisers = factorisers_for(is_dense, options_.stays_on_host, operations);
  // cuDSS's matching fails if the structure is singular.
  if (options_.regularizes && is_structurally_singular(matrix_)) factorisers = {&multifrontal_factoriser};
  std::vector<PivotingAttempt> attempts = list_attempts(factorisers, symmetry_, has_order);
  if (options_.needs_inertia)
    std::erase_if(attempts,
                  [](const PivotingAttempt& attempt) { return attempt.variant.symmetry == Symmetry::none; });
  return attempts;
}

/// Makes the attempts from `first` on, until one gives sound factors or shows that the matrix is singular.
void Factorisation::factor_from(std::size_t first) {
  bool is_structure_checked = options_.regularizes;
  bool is_fallback = first > 0;
  std::string failures;
  for (std::size_t number = first;; ++number) {
    const PivotingAttempt attempt = attempts_.at(number);
    const Factoriser& factoriser = *attempt.factoriser;
    if (needs_structure_check(attempt) && !std::exchange(is_structure_checked, true) &&
        is_structurally_singular(matrix_))
      refuse_to_factor("is singular whatever its non-zero values: some rows share too few columns");
    if (is_fallback && factoriser.is_on_host && !is_host_fallback_affordable(matrix_))
      refuse_to_factor(
          "is singular, or needs stronger pivoting than is affordable at this size; iterate instead");
    require_affordable(matrix_, attempt);
    is_fallback = is_fallback || factoriser.falls_back_to_host;
    FactorCheck check;
    try {
      check = factors_.factor(attempt, number + 1 == attempts_.size());
    } catch (const DeviceError& error) {
      if (!factoriser.falls_back_to_host) throw;
      failures += text(", after ", error.what());
      check = {};
    } catch (const OutOfMemory&) {
      if (!factoriser.falls_back_to_host || !is_host_fallback_affordable(matrix_)) throw;
      while (!attempts_.at(number + 1).factoriser->is_on_host) ++number;
      failures += ", since the GPU had no room";
      check = {};
    }
    if (check.finding == FactorCheck::Finding::sound) {
      attempt_ = number;
      needs_no_refinement_ = check.needs_no_refinement;
      is_singular_ = check.is_regularised;
      description_ = factors_.get()->description + failures +
                     (is_singular_ ? ". It is singular, or nearly, so the factors are regularised" : "");
      return;
    }
    if (factors_.get() != nullptr && factors_.get()->reuses_matching) {
      attempts_.insert(attempts_.begin() + static_cast<Index>(number) + 1, attempt)->analyses_anew = true;
    }
    factors_.release();
    if (check.finding == FactorCheck::Finding::unstable) continue;
    if (options_.regularizes && factors_.keep_units()) return factor_from(0);
    if (options_.regularizes)
      refuse_to_factor("is singular, and no regularised factors are stable; use least_squares(A, b)");
    if (factors_.met_zero_pivot()) refuse_to_factor("is singular: LU met a pivot of 0");
    refuse_to_factor(text("is singular to working precision: after scaling, its condition number is about ",
                          check.condition));
  }
}

ScaledFactors& Factorisation::factors() {
  try {
    if (factors_.get() == nullptr) factor_from(attempt_);
  } catch (...) {
    factors_.release();
    throw;
  }
  return factors_;
}

bool Factorisation::rescale() {
  if (!factors_.is_hasty()) return false;
  factors_.release();
  factors();
  return true;
}

Factorisation* Factorisation::in_given_units() {
  if (in_given_units_) return in_given_units_->get();
  std::unique_ptr<Factorisation> other;
  FactorRequest request = options_;
  request.keeps_units = true;
  try {
    if (factors().changes_units()) other = std::make_unique<Factorisation>(matrix_, request);
  } catch (const SingularError&) {
    other = nullptr;
  } catch (const OutOfMemory&) {
    return nullptr;  // There may be room next time.
  }
  return in_given_units_.emplace(std::move(other)).get();
}

bool Factorisation::strengthen() {
  if (is_strongest_ || is_singular_ || attempt_ + 1 >= attempts_.size()) return false;
  try {
    factor_from(attempt_ + 1);
    return true;
  } catch (const Error&) {
    is_strongest_ = true;
  } catch (const std::bad_alloc&) {
    is_strongest_ = true;
  }
  factors_.release();
  return false;
}

void Factorisation::solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint) {
  factors().solve(b, x, is_adjoint);
}

double Factorisation::log_determinant() {
  if (matrix_->rows == 0) return 0;
  if (is_singular_) return -HUGE_VAL;
  rescale();
  while (!needs_no_refinement_ && strengthen()) {
  }
  return factors().log_determinant();
}

Inertia Factorisation::inertia() {
  // Well above the rounding of stable factors, and well below the eigenvalues of any but the worst matrices.
  const double margin = greater(10 * tiny_pivot, 4 * precision_of(matrix_));
  const Index size = matrix_->rows;
  if (symmetry_ == Symmetry::definite || size == 0) return {size, 0, 0};
  if (inertia_) return *inertia_;
  if (symmetry_ != Symmetry::hermitian && !is_hermitian(matrix_))
    fail<Error>("inertia: the matrix isn't Hermitian, so its eigenvalues may not be real");
  const auto negatives_of = [&](const SparsePtr& matrix) {
    FactorRequest request = options_;
    request.factoring = Factoring::ldlt;
    request.regularizes = false;
    request.needs_inertia = true;
    return Factorisation(matrix, request).negative_pivots();
  };
  if (!is_singular_) {
    const Index negative = attempts_[attempt_].variant.symmetry == Symmetry::hermitian
                               ? negative_pivots()
                               : negatives_of(matrix_);
    return inertia_.emplace(Inertia{size - negative, negative, 0});
  }
  // A tiny pivot needn't mean a tiny eigenvalue, nor the reverse. So this counts the eigenvalues below each
  // of two shifts.
  const SparsePtr scaled = symmetrically_scaled(matrix_);
  const AnyExpression shift = diagonal_matrix(unset_doubles(size) = margin);
  const Index negative = negatives_of(formed(scaled + shift));
  const Index positive = size - negatives_of(formed(scaled - shift));
  return inertia_.emplace(Inertia{positive, negative, size - positive - negative});
}

const char* Factorisation::name() const {
  if (options_.factoring == Factoring::cholesky) return "Cholesky";
  return options_.factoring == Factoring::ldlt || symmetry_ != Symmetry::none ? "LDLT" : "LU";
}

}  // namespace lacuna::detail
