#include "solve/direct/factorisation.hpp"

#include "base/message.hpp"
#include "solve/direct/analysis.hpp"
#include "solve/direct/cudss/library.hpp"
#include "solve/direct/host/memory.hpp"
#include "solve/system/probe_vector.hpp"

namespace lacuna::detail {
namespace {

// One core would take hours for the first, and minutes for the second.
constexpr double most_operations = 1e13;
constexpr double most_after_failure = 2e11;
// A mesh's factors outgrow a GPU's memory sooner.
constexpr double most_on_gpu = 2e14;

[[noreturn]] void refuse(const std::string& cause) { throw SingularError("solve: the matrix " + cause, 0); }
[[noreturn]] void refuse_indefinite() {
  refuse("isn't positive definite, as cholesky() needs; try ldlt() or minres()");
}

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

/// `units` is a guess at the columns' scales.
Scales scales_for(const SparsePtr& matrix, Symmetry symmetry, const AnyVector& units) {
  // Each sweep halves the logarithm of what is left uneven.
  constexpr int sweeps = 6;
  if (symmetry == Symmetry::definite)
    return symmetric_scales(
        matrix, unset_doubles(matrix->rows) = 1.0 / AnyExpression(Op::sqrt, {abs_of(diagonal_of(matrix))}),
        0);
  return symmetry == Symmetry::none ? equilibrating_scales(matrix, units)
                                    : symmetric_scales(matrix, units, sweeps);
}

AnyVector balanced_units(const SparsePtr& matrix, Symmetry symmetry) {
  const auto root = [](const AnyExpression& value) { return AnyExpression(Op::sqrt, {value}); };
  const Scales scales = balancing_scales(matrix);
  return symmetry == Symmetry::none
             ? scales.cols
             : vector_of(hadamard_of(root(scales.rows), root(scales.cols)), matrix->rows);
}

double factor_bytes(const SparsePtr& matrix, bool has_two_triangles, bool on_host) {
  const auto element = static_cast<double>(size_of(widened(matrix->dtype())));
  return analysis_of(matrix)->plan.fill.entries * ((has_two_triangles ? 2 : 1) * element + (on_host ? 8 : 0));
}

double memory_bytes(bool on_host) {
  return static_cast<double>(on_host ? host_memory_bytes() : current_device().info().memory_bytes);
}

}  // namespace

Factorisation::Factorisation(SparsePtr matrix, const FactorOptions& options)
    : matrix_(std::move(matrix)), options_(options), symmetry_(symmetry_for(matrix_, options)) {
  if (matrix_->rows == 0) {
    description_ = "It is empty";
    return;
  }
  if (symmetry_ == Symmetry::definite && first_bad_pivot(*matrix_, true) >= 0) refuse_indefinite();
  try {
    list_attempts();
    climb(0);
  } catch (const std::bad_alloc&) {
    fail<OutOfMemory>("solve: the host has no room to factor ", matrix_->rows, " rows; iterate instead");
  }
}

void Factorisation::list_attempts() {
  const bool is_definite = symmetry_ == Symmetry::definite;
  const Symmetry for_lu = is_definite ? symmetry_ : Symmetry::none;
  if (is_nearly_full(*matrix_)) {
    const bool is_on_gpu = current_device().is_cuda() && !options_.stays_on_host;
    attempts_.push_back({is_on_gpu ? cusolver_factors : host_dense_factors, Pivoting::partial, for_lu});
    return;
  }
  const bool has_order = is_definite || analysis_of(matrix_)->plan.order;
  const bool uses_gpu = !options_.stays_on_host && has_gpu_factoriser();
  if (uses_gpu && has_order) attempts_.push_back({cudss_factors, Pivoting::diagonal, symmetry_});
  // cuDSS 1.0's global pivoting isn't a attempt, since its factors can't be transposed.
  if (uses_gpu && !is_definite) attempts_.push_back({cudss_factors, Pivoting::matched, for_lu});
  if (has_order && !uses_gpu && symmetry_ == Symmetry::hermitian)
    attempts_.push_back({host_factors, Pivoting::diagonal, symmetry_});
  if (has_order) attempts_.push_back({host_factors, Pivoting::diagonal, for_lu});
  if (!is_definite) attempts_.push_back({host_factors, Pivoting::partial, for_lu});
}

void Factorisation::require_room(const PivotingAttempt& attempt, bool follows_failure) const {
  if (is_nearly_full(*matrix_)) return;
  const bool on_host = attempt.factoriser == host_factors;
  const double operations = analysis_of(matrix_)->plan.fill.operations;
  if (follows_failure && on_host && operations > most_after_failure)
    refuse("is singular, or needs stronger pivoting than is affordable at this size; iterate instead");
  const double bytes = factor_bytes(matrix_, attempt.symmetry == Symmetry::none, on_host);
  if (bytes <= memory_bytes(on_host) && operations <= (on_host ? most_operations : most_on_gpu)) return;
  fail<OutOfMemory>("solve: the factors of these ", matrix_->rows, " rows would fill in to about ",
                    std::ceil(bytes / 1e8) / 10, " GB, and take ", operations, " operations on the ",
                    on_host ? "host" : "GPU", "; iterate instead",
                    on_host && !has_gpu_factoriser() ? text(". ", cudss::how_to_install()) : "");
}

void Factorisation::climb(std::size_t first) {
  bool is_structure_checked = is_nearly_full(*matrix_);
  bool follows_gpu = false;
  std::string failures;
  for (std::size_t number = first;; ++number) {
    const PivotingAttempt attempt = attempts_.at(number);
    const bool is_cudss = attempt.factoriser == cudss_factors;
    // Stronger pivoting takes long to find this out, and Eigen's workspace needs an entry in each column.
    if (!(is_cudss && attempt.pivoting == Pivoting::diagonal) && !std::exchange(is_structure_checked, true) &&
        is_structurally_singular(matrix_))
      refuse("is singular whatever its non-zero values: some rows share too few columns");
    require_room(attempt, follows_gpu || first > 0);
    follows_gpu = follows_gpu || is_cudss;
    FactorCheck check;
    try {
      check = try_attempt(number);
    } catch (const DeviceError& error) {
      if (!is_cudss) throw;
      failures += text(", after ", error.what());
      check = {};
    } catch (const OutOfMemory&) {
      if (!is_cudss || analysis_of(matrix_)->plan.fill.operations > most_after_failure) throw;
      while (attempts_.at(number + 1).factoriser == cudss_factors) ++number;
      failures += ", since the GPU had no room";
      check = {};
    }
    if (check.finding == FactorCheck::Finding::sound) {
      attempt_ = number;
      needs_no_refinement_ = check.needs_no_refinement;
      description_ = factors_->description + failures;
      return;
    }
    if (factors_ && factors_->was_matched_earlier) {
      attempts_.insert(attempts_.begin() + static_cast<Index>(number) + 1, attempt)->analyses_anew = true;
    }
    factors_.reset();
    if (check.finding == FactorCheck::Finding::unstable) continue;
    if (met_zero_pivot_) refuse("is singular: LU met a pivot of 0");
    refuse(text("is singular to working precision: after scaling, its condition number is about ",
                check.condition));
  }
}

/// A small condition number in any scaling proves that the matrix isn't singular. Scaling by norms is misled
/// by uneven columns, so if it does badly the balanced scaling is tried too. Both miss units that change
/// smoothly, or from one region to the next, but solutions show those.
FactorCheck Factorisation::try_attempt(std::size_t number) {
  constexpr double good_enough = 1e6;
  const Symmetry symmetry = attempts_.at(number).symmetry;
  // Uneven columns would push the host's pivots off the diagonal: a grid of 150^2 then took 100 times as
  // long.
  const bool starts_balanced = attempts_.at(number).factoriser == host_factors &&
                               symmetry == Symmetry::none && has_uneven_columns(matrix_);
  const auto units_for = [&](bool is_balanced) {
    return is_balanced ? balanced_units(matrix_, symmetry) : AnyVector(unset_doubles(matrix_->rows) = 1.0);
  };
  const AnyVector first = units_for(starts_balanced);
  FactorCheck best = try_scaling(number, first);
  const bool is_sound = best.finding == FactorCheck::Finding::sound;
  if ((is_sound && best.condition < good_enough) || symmetry_ == Symmetry::definite) return best;
  if (starts_balanced ? !is_sound : has_uneven_columns(matrix_)) {
    const FactorCheck other = try_scaling(number, units_for(!starts_balanced));
    if (other.finding > best.finding ||
        (other.finding == best.finding && (!is_sound || other.condition <= best.condition))) {
      best = other;
    } else if (is_sound) {
      best = try_scaling(number, first);
    }
  }
  // Scales that are equal on both sides can't miss them.
  if (best.finding != FactorCheck::Finding::singular || symmetry != Symmetry::none) return best;
  // Factors in poor units give poor solutions, so it goes on while that gains much.
  for (double before = HUGE_VAL; factors_;) {
    const AnyVector units = units_of_solutions();
    if (!(reduced(ReduceOp::min, units) > 0) || !std::isfinite(reduced(ReduceOp::max, units))) break;
    const FactorCheck next = try_scaling(number, units);
    if (next.finding == FactorCheck::Finding::sound) return next;
    // A singular matrix's estimate is about 1 / epsilon in any units that suit it.
    if (!(next.condition > 1e20 && next.condition < std::exchange(before, next.condition) / 1e3)) break;
  }
  return best;
}

/// Power steps on |inverse(A)| * |A|, whose leading eigenvector gives the least condition number (Bauer,
/// 1963).
AnyVector Factorisation::units_of_solutions() {
  const Index size = matrix_->rows;
  const SparsePtr sizes = formed(abs_of(matrix_), DType::f64);
  const AnyVector x = unset_vector(widened(matrix_->dtype()), size);
  AnyVector units = vector_of(scales_.value().cols, size);
  for (int step = 0; step < 2; ++step) {
    const AnyVector terms = vector_of(sizes * units, size);
    // Two right-hand sides, so that no unknown is small by chance.
    for (const std::uint64_t seed : {0, 1}) {
      solve(hadamard_of(terms, probe_vector(size, seed)), x.state(), false);
      units += abs_of(x);
    }
  }
  return units;
}

FactorCheck Factorisation::try_scaling(std::size_t number, const AnyVector& units) {
  const PivotingAttempt& attempt = attempts_.at(number);
  const bool is_last = number + 1 == attempts_.size();
  factors_.reset();
  const Scales& scales = scales_.emplace(scales_for(matrix_, attempt.symmetry, units));
  const DType wide = widened(matrix_->dtype());
  const SparsePtr scaled = scaled_copy(*(matrix_->dtype() == wide ? matrix_ : formed(matrix_, wide)),
                                       scales.rows, scales.cols, wide);
  FactorsPtr made = attempt.factoriser(
      {scaled, attempt.symmetry, attempt.pivoting, options_.is_repeatable, attempt.analyses_anew});
  met_zero_pivot_ = !made;
  if (!made && symmetry_ == Symmetry::definite) refuse_indefinite();
  if (!made) return {is_last ? FactorCheck::Finding::singular : FactorCheck::Finding::unstable};
  const FactorCheck check = check_factors(*made, scaled, precision_of(matrix_), is_last);
  factors_ = std::move(made);
  return check;
}

Factors& Factorisation::factors() {
  try {
    if (!factors_) climb(attempt_);
  } catch (...) {
    factors_.reset();
    throw;
  }
  return *factors_;
}

bool Factorisation::strengthen() {
  if (is_strongest_ || attempt_ + 1 >= attempts_.size()) return false;
  try {
    climb(attempt_ + 1);
    return true;
  } catch (const Error&) {
    is_strongest_ = true;
  } catch (const std::bad_alloc&) {
    is_strongest_ = true;
  }
  factors_.reset();
  return false;
}

void Factorisation::solve(const AnyExpression& b, const DensePtr& x, bool is_adjoint) {
  const auto scaled = [&](const AnyVector& scales, const AnyExpression& block) {
    return x->cols == 1 ? hadamard_of(scales, block) : as_diagonal(scales) * block;
  };
  Factors& ready = factors();
  const Scales& scales = scales_.value();
  const DensePtr right = unset_columns(widened(matrix_->dtype()), x->rows, x->cols);
  const DensePtr left = unset_columns(right->dtype, x->rows, x->cols);
  assign_to(right, scaled(is_adjoint ? scales.cols : scales.rows, b));
  ready.solve(*right, *left, is_adjoint);
  assign_to(x, scaled(is_adjoint ? scales.rows : scales.cols, as_block(left)));
}

double Factorisation::log_determinant() {
  if (matrix_->rows == 0) return 0;
  while (!needs_no_refinement_ && strengthen()) {
  }
  const double of_scaled = factors().log_determinant();
  return of_scaled - log_of_product(scales_.value().rows) - log_of_product(scales_.value().cols);
}

const char* Factorisation::name() const {
  if (options_.factoring == Factoring::cholesky) return "Cholesky";
  return options_.factoring == Factoring::ldlt || symmetry_ != Symmetry::none ? "LDLT" : "LU";
}

bool has_gpu_factoriser() { return current_device().is_cuda() && cudss::library() != nullptr; }

bool factors_within(const SparsePtr& matrix, double seconds, bool on_host) {
  struct Speed {
    double seconds_per_entry;  // Mostly for the order.
    double operations_per_second;
    double dense_operations_per_second;
  };
  // Eigen on one core, and cuDSS and cuSOLVER on an H100.
  const Speed speed = on_host ? Speed{3e-7, 1.5e9, 3e9} : Speed{1e-7, 9e12, 1e13};
  const auto rows = static_cast<double>(matrix->rows);
  if (is_nearly_full(*matrix)) return rows * rows * rows / 3 <= seconds * speed.dense_operations_per_second;
  if (!on_host && !has_gpu_factoriser()) return false;
  const double left = seconds - speed.seconds_per_entry * static_cast<double>(matrix->values->rows);
  if (left <= 0) return false;
  // A structurally singular matrix costs nothing, and the factorisation refuses it. Partial pivoting took 8
  // times the estimate on a cube.
  const auto analysis = analysis_of(matrix);
  const double operations = analysis->plan.fill.operations * (on_host && !analysis->plan.order ? 8 : 1);
  return operations <= left * speed.operations_per_second &&
         factor_bytes(matrix, false, on_host) <= memory_bytes(on_host);
}

}  // namespace lacuna::detail
