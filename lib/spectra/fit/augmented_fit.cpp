// Sparse least squares from Hachtel's augmented system, which keeps heavy rows apart, as constraints.
#include <algorithm>
#include <array>

#include "base/watcher.hpp"
#include "solve/direct/costs.hpp"
#include "solve/direct/factorisation.hpp"
#include "solve/system/probe_vector.hpp"
#include "spectra/fit/direct_fit.hpp"
#include "spectra/fit/uneven_fit.hpp"

namespace lacuna::detail {
namespace {

SparsePtr augmented(const AnyExpression& upper, const SparsePtr& matrix, const AnyExpression& lower) {
  return formed(
      {Op::block_matrix, {diagonal_matrix(upper), matrix, adjoint(matrix), diagonal_matrix(lower)}, Grid{2}});
}

AnyVector all_ones(Index size) { return AnyVector(dense_filled(DType::f64, size, 1, Layout::row_major, 1)); }

AnyVector or_else(const AnyExpression& value, Index size, double instead_of_zero) {
  const AnyVector known = vector_of(value, size);
  return vector_of(where(known, known, instead_of_zero), size);
}

/// Column scales that equilibrate the matrix, whatever its rows' weights. The result of alternating row and
/// column scaling depends on its start, so this tries three, and takes the one that leaves the fewest tiny
/// entries.
AnyVector even_column_scales(const SparsePtr& matrix) {
  constexpr int sweeps = 3;
  const Index rows = matrix->rows;
  const Index cols = matrix->cols;
  const SparsePtr magnitudes = formed(prune(abs(matrix)));
  const SparsePtr both = augmented(AnyVector(DType::f64, rows), magnitudes, AnyVector(DType::f64, cols));
  std::optional<AnyVector> best;
  double most = 0;
  for (AnyVector scales :
       {all_ones(cols), vector_of(1.0 / or_else(adjoint(magnitudes) * all_ones(rows), cols, 1), cols),
        elements_of(balancing_scales(both).cols, rows, cols)}) {
    const auto row_scales = [&] { return vector_of(1.0 / or_else(magnitudes * scales, rows, 1), rows); };
    for (int sweep = 0; sweep < sweeps; ++sweep)
      scales = 1.0 / or_else(adjoint(magnitudes) * row_scales(), cols, 1);
    const SparsePtr scaled = formed(diagonal_matrix(row_scales()) * magnitudes * diagonal_matrix(scales));
    const double score = reduced(ReduceOp::sum, log(AnyVector(scaled->values) + 1e-300));
    if (best && !(score > most)) continue;
    best.emplace(scales);
    most = score;
  }
  return best.value();
}

/// What is added to the diagonal of an augmented system. Refinement undoes it for singular values above the
/// root of the product.
struct Regularisation {
  double of_rows;
  double of_columns;        // With 0, the matrix needs full rank.
  bool is_rounded = false;  // Whether the entries were rounded to single precision.
};

/// With M = W * B / C for diagonal W and C and a balanced B, it solves systems with [D B; adjoint(B) 0],
/// where D is a multiple of 1 / W^2. The best multiple isn't known, so it tries one after another.
class AugmentedSystem {
 public:
  /// `fits` says whether it is for fit() or for shortest().
  AugmentedSystem(const SparsePtr& matrix, bool fits, const Regularisation& added)
      : rows_(matrix->rows),
        cols_(matrix->cols),
        fits_(fits),
        added_(added),
        scales_(even_column_scales(matrix)),
        weights_(vector_of(abs(matrix) * scales_, rows_)),
        diagonal_(DType::f64, rows_) {
    std::vector<double> sorted(static_cast<std::size_t>(rows_));
    read_dense(*weights_.state(), Layout::row_major, sorted.data());
    std::erase(sorted, 0.0);
    std::ranges::sort(sorted, std::greater());
    // D should be moderate in the lightest rows that x depends on.
    const double needed = sorted.at(lesser(sorted.size(), static_cast<std::size_t>(cols_)) - 1);
    for (const double weight : {needed, sorted.back(), sorted.front()}) {
      if (!attempts_.empty() && std::abs(std::log10(weight / needed)) < 1) continue;
      attempts_.push_back(weight);
    }
    weights_ = or_else(weights_, rows_, needed);
    balanced_ = formed(diagonal_matrix(1.0 / weights_) * matrix * diagonal_matrix(scales_));
    adjoint_ = formed(adjoint(balanced_));
  }

  /// After fit(), whether no other x fits as well.
  bool is_unique() const { return is_unique_; }

  /// An x that minimises norm(b - M*x).
  std::optional<AnyVector> fit(const AnyVector& b) {
    const auto z = solved(joined(b / weights_, 0.0));
    return z ? std::optional(vector_of(hadamard(scales_, lower(*z)), cols_)) : std::nullopt;
  }

  /// The shortest x with adjoint(M) * x = b, for a b that has one.
  std::optional<AnyVector> shortest(const AnyVector& b) {
    const auto z = solved(joined(0.0, hadamard(scales_, b)));
    return z ? std::optional(vector_of(upper(*z) / weights_, rows_)) : std::nullopt;
  }

 private:
  AnyVector upper(const AnyVector& z) const { return elements_of(z, 0, rows_); }
  AnyVector lower(const AnyVector& z) const { return elements_of(z, rows_, cols_); }
  AnyVector joined(const AnyExpression& first, const AnyExpression& second) const {
    const AnyVector z(balanced_->dtype(), rows_ + cols_);
    upper(z) = first;
    lower(z) = second;
    return z;
  }

  /// A tiny diagonal gives no pivots, and an order that counts on it fills in: a band of 40,000 columns took
  /// over a minute. With the block rows exchanged, the order allows for any pivots.
  bool swaps_blocks() const { return added_.of_rows < 1e-8; }

  AnyVector swapped(const AnyVector& z) const {
    const AnyVector result = unset_vector(z.dtype(), rows_ + cols_);
    elements_of(result, 0, cols_) = lower(z);
    elements_of(result, cols_, rows_) = upper(z);
    return result;
  }

  std::optional<AnyVector> solved(const AnyVector& right) {
    for (; attempt_ < attempts_.size(); ++attempt_) {
      if (factors_ || can_factor(attempts_[attempt_])) {
        if (std::optional<AnyVector> z = refined(right)) return z;
      }
      factors_.reset();
    }
    // Another right-hand side may fare better.
    attempt_ = 0;
    return std::nullopt;
  }

  /// Factors the system whose D is added_.of_rows in the rows of this weight. False if that is unusable.
  bool can_factor(double weight) {
    // Regularising the first block allows dependent constraints, and the second dependent columns. Refinement
    // undoes both.
    const double least_diagonal = fits_ ? lesser(1e-11, added_.of_rows) : 0;
    const AnyVector ratios = vector_of(clamp(weight / weights_, 1e-100, 1e100), rows_);
    diagonal_ = added_.of_rows * hadamard(ratios, ratios);
    const AnyVector is_used = vector_of(row_sums(abs(adjoint_)), cols_);
    const AnyVector first = vector_of(maximum(diagonal_, least_diagonal), rows_);
    const AnyVector second = vector_of(where(is_used, -added_.of_columns, -1.0), cols_);
    const SparsePtr system =
        swaps_blocks() ? formed({Op::block_matrix,
                                 {adjoint_, diagonal_matrix(second), diagonal_matrix(first), balanced_},
                                 Grid{2}})
                       : augmented(first, balanced_, second);
    try {
      factors_.emplace(system, FactorRequest{.factoring = swaps_blocks() ? Factoring::lu : Factoring::ldlt,
                                             .stays_on_host = factors_within(system, 0.03, true)});
    } catch (const SingularError&) {
      return false;
    }
    is_unique_ = added_.of_columns == 0;
    if (is_unique_ || !fits_) return true;
    // Regularisation can hide light rows or small singular values. A known solution then doesn't come back.
    const AnyVector known = vector_of(where(is_used, probe_vector(cols_, 0), 0.0), cols_);
    const std::optional<AnyVector> found = refined(joined(balanced_ * known, 0.0));
    if (!found) return false;
    const AnyVector error = vector_of(lower(*found) - known, cols_);
    is_unique_ = reduced(ReduceOp::abs_max, error) < 1e-7;
    return is_unique_ || reduced(ReduceOp::abs_max, balanced_ * error) <= (added_.is_rounded ? 1e-6 : 1e-13);
  }

  std::optional<AnyVector> refined(const AnyVector& right) {
    constexpr int most_steps = 40;
    const auto largest = [](const AnyExpression& value) { return reduced(ReduceOp::abs_max, value); };
    const auto share = [](double part, double whole) { return part == 0 ? 0 : part / whole; };
    AnyVector z(right.dtype(), rows_ + cols_);
    const AnyVector step = unset_vector(right.dtype(), rows_ + cols_);
    const AnyVector r = vector_of(right, rows_ + cols_);
    double change = HUGE_VAL;
    for (int taken = 0; taken < most_steps; ++taken) {
      Watcher::tell();
      factors_.value().solve(swaps_blocks() ? swapped(r) : r, step.state(), false);
      z += step;
      upper(r) = upper(right) - hadamard(diagonal_, upper(z)) - balanced_ * lower(z);
      lower(r) = lower(right) - adjoint_ * upper(z);
      // A null vector may drift, and only its image counts.
      const double before =
          std::exchange(change, !fits_ ? share(largest(upper(step) / weights_), largest(upper(z) / weights_))
                                : is_unique_ ? share(largest(lower(step)), largest(lower(z)))
                                             : share(largest(balanced_ * lower(step)), largest(lower(z))));
      if (change < 1e-15 || (taken > 1 && !(change < 0.7 * before))) break;
    }
    // With rounded entries, a null vector's image is about 1e-7 rather than 0, and that part is never fitted.
    const double tolerance = added_.is_rounded && !is_unique_ ? 1e-6 : 1e-10;
    const double error =
        fits_ ? largest(abs(upper(r)) / (abs(upper(right)) + greater(largest(lower(z)), 1e-300)))
              : share(largest(lower(r)), largest(upper(z)));
    const bool has_settled = change <= (is_unique_ || !fits_ ? 1e-6 : tolerance);
    return has_settled && error <= tolerance ? std::optional(z) : std::nullopt;
  }

  Index rows_;
  Index cols_;
  bool fits_;
  Regularisation added_;
  bool is_unique_ = false;
  AnyVector scales_;
  AnyVector weights_;
  AnyVector diagonal_;
  SparsePtr balanced_;
  SparsePtr adjoint_;
  std::vector<double> attempts_;
  std::size_t attempt_ = 0;
  std::optional<Factorisation> factors_;
};

constexpr const char* augmented_fit_name = "Sparse factors of the augmented system";

class AugmentedFit final : public DirectFit {
 public:
  AugmentedFit(SparsePtr matrix, double precision)
      : matrix_(std::move(matrix)),
        // A larger of_rows needs less pivoting, though Björck (1967) finds the least singular value best.
        // Proving a system singular takes long, so the attempt that needs full rank comes late.
        attempts_{{precision > 1e-10 ? Regularisation{1e-2, 1e-6, true} : Regularisation{1e-2, 1e-11},
                   {1e-10, 1e-10},
                   {1e-7, 0},
                   {1e-12, 1e-12}}} {}

  std::optional<AnyVector> solve(const AnyVector& b) override {
    for (; attempt_ < attempts_.size(); ++attempt_) {
      if (std::optional<AnyVector> x = in_this_attempt(b)) return x;
      first_.reset();
      second_.reset();
    }
    // Another right-hand side may fare better.
    attempt_ = 0;
    return std::nullopt;
  }

  bool refines() const override { return true; }
  const char* name() const override { return augmented_fit_name; }

 private:
  std::optional<AnyVector> in_this_attempt(const AnyVector& b) {
    if (matrix_->rows < matrix_->cols && !first_) {
      std::optional<AnyVector> x = shortest(b);
      if (x || attempts_.at(attempt_).of_columns == 0) return x;
    }
    if (!first_) first_.emplace(matrix_, true, attempts_.at(attempt_));
    std::optional<AnyVector> any = first_->fit(b);
    if (!any || first_->is_unique()) return any;
    const std::optional<AnyVector> x = shortest(vector_of(matrix_ * *any, matrix_->rows));
    // Under slight regularisation, a residual's rounding drives it far along the null vectors, which costs
    // digits.
    return x && (attempt_ == 0 || norm_of(*any) <= 1e7 * norm_of(*x)) ? x : std::nullopt;
  }

  std::optional<AnyVector> shortest(const AnyVector& b) {
    if (!second_) second_.emplace(formed(adjoint(matrix_)), false, attempts_.at(attempt_));
    const AnyVector is_used = vector_of(row_sums(abs(matrix_)), matrix_->rows);
    return second_->shortest(vector_of(where(is_used, b, 0.0), matrix_->rows));
  }

  SparsePtr matrix_;
  std::array<Regularisation, 4> attempts_;
  std::size_t attempt_ = 0;
  std::optional<AugmentedSystem> first_;
  std::optional<AugmentedSystem> second_;
};

/// Along a null vector, the rounding of the residual is divided by the square of damp. So for a small one, it
/// first takes from b what no x can fit. Then x is the start of the shortest solution of [A, damp * I].
class DampedAugmentedFit final : public DirectFit {
 public:
  DampedAugmentedFit(const SparsePtr& matrix, double damp, double precision)
      : matrix_(matrix),
        damp_(damp),
        is_slight_(damp < (precision > 1e-10 ? 0.1 : 1e-3) * reduced(ReduceOp::abs_max, matrix)),
        plain_(matrix, precision),
        tall_(above_identity(matrix), precision),
        wide_(formed(adjoint(above_identity(formed(adjoint(matrix))))), precision) {}

  std::optional<AnyVector> solve(const AnyVector& b) override {
    const Index rows = matrix_->rows;
    const Index cols = matrix_->cols;
    if (is_slight_) {
      const AnyVector centre = vector_of(elements_of(b, rows, cols) / damp_, cols);
      const auto undamped = plain_.solve(vector_of(elements_of(b, 0, rows) - matrix_ * centre, rows));
      const auto both = undamped ? wide_.solve(vector_of(matrix_ * *undamped, rows)) : std::nullopt;
      if (both) return vector_of(centre + elements_of(*both, 0, cols), cols);
      // Its singular values leave no gap above rounding, so the problem itself is that sensitive.
      is_slight_ = false;
    }
    return tall_.solve(b);
  }

  bool refines() const override { return true; }
  const char* name() const override { return augmented_fit_name; }

 private:
  SparsePtr above_identity(const SparsePtr& matrix) const {
    return formed(
        {Op::concat, {matrix, damp_ * AnyExpression(sparse_identity(matrix->dtype(), matrix->cols))}});
  }

  SparsePtr matrix_;
  double damp_;
  bool is_slight_;
  AugmentedFit plain_;
  AugmentedFit tall_;
  AugmentedFit wide_;
};

}  // namespace

std::unique_ptr<DirectFit> augmented_fit(const SparsePtr& matrix, double damp, double precision) {
  if (damp > 0) return std::make_unique<DampedAugmentedFit>(matrix, damp, precision);
  return std::make_unique<AugmentedFit>(matrix, precision);
}

bool augmented_fit_takes_at_most(const SparsePtr& matrix, double seconds) {
  // Pivoting, refinement and a second system make it take this many times one factorisation.
  constexpr double factorisations = 5;
  // Ordering alone takes this long, so the system needn't be formed to find that out.
  constexpr double seconds_per_entry = 4e-7;
  if (seconds < factorisations * seconds_per_entry * static_cast<double>(matrix->values->rows)) return false;
  const SparsePtr tall = matrix->rows >= matrix->cols ? matrix : formed(adjoint(matrix));
  return factors_within(augmented(all_ones(tall->rows), tall, all_ones(tall->cols)), seconds / factorisations,
                        !has_gpu_factoriser());
}

}  // namespace lacuna::detail
