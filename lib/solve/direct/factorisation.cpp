#include "solve/direct/factorisation.hpp"

#include "base/message.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/costs.hpp"

namespace lacuna::detail {
namespace {

Symmetry symmetry_for(const SparsePtr& matrix, const FactorOptions& options) {
  const Factoring factoring = options.factoring;
  // Eigen's LU works on blocks of columns, and is as fast as its LDLT.
  if (matrix->rows == 0 || factoring == Factoring::lu ||
      (factoring == Factoring::none &&
       (options.stays_on_host || is_nearly_full(*matrix) || !has_gpu_factoriser())))
    return Symmetry::none;
  if (is_hermitian(matrix))
    return factoring == Factoring::cholesky ? Symmetry::definite : Symmetry::hermitian;
  if (factoring == Factoring::cholesky)
    fail<Error>("cholesky: the matrix isn't symmetric or Hermitian; pass both triangles, or use lu()");
  if (is_complex(matrix->dtype()) && is_symmetric(matrix)) return Symmetry::complex_symmetric;
  if (factoring == Factoring::ldlt)
    fail<Error>("ldlt: the matrix isn't symmetric or Hermitian; pass both triangles, or use lu()");
  return Symmetry::none;
}

/// Matching and partial pivoting would take long to find out that the structure is singular.
bool needs_structure_check(const PivotingAttempt& attempt) {
  return !attempt.factoriser->is_dense &&
         (attempt.factoriser->needs_structural_rank || attempt.variant.pivoting != Pivoting::diagonal);
}

}  // namespace

Factorisation::Factorisation(SparsePtr matrix, const FactorOptions& options)
    : matrix_(std::move(matrix)),
      options_(options),
      symmetry_(symmetry_for(matrix_, options)),
      factors_(matrix_, options.is_repeatable) {
  if (matrix_->rows == 0) {
    description_ = "It is empty";
    return;
  }
  if (symmetry_ == Symmetry::definite && first_bad_pivot(*matrix_, true) >= 0) refuse_indefinite();
  try {
    const bool is_dense = is_nearly_full(*matrix_);
    const bool has_order = is_dense || symmetry_ == Symmetry::definite || analysis_of(matrix_)->plan.order;
    attempts_ = list_attempts(factorisers_for(is_dense, options.stays_on_host), symmetry_, has_order);
    factor_from(0);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("solve: the host has no room to factor ", matrix_->rows, " rows; iterate instead");
  }
}

/// Makes the attempts from `first` on, until one gives sound factors or shows that the matrix is singular.
void Factorisation::factor_from(std::size_t first) {
  bool is_structure_checked = false;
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
      description_ = factors_.get()->description + failures;
      return;
    }
    if (factors_.get() != nullptr && factors_.get()->reuses_matching) {
      attempts_.insert(attempts_.begin() + static_cast<Index>(number) + 1, attempt)->analyses_anew = true;
    }
    factors_.release();
    if (check.finding == FactorCheck::Finding::unstable) continue;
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

bool Factorisation::strengthen() {
  if (is_strongest_ || attempt_ + 1 >= attempts_.size()) return false;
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
  while (!needs_no_refinement_ && strengthen()) {
  }
  return factors().log_determinant();
}

const char* Factorisation::name() const {
  if (options_.factoring == Factoring::cholesky) return "Cholesky";
  return options_.factoring == Factoring::ldlt || symmetry_ != Symmetry::none ? "LDLT" : "LU";
}

}  // namespace lacuna::detail
