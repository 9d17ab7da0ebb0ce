// Scaling and squaring, for matrices whose rates differ by any factor.
#include "base/message.hpp"
#include "base/watcher.hpp"
#include "spectra/exponential/methods.hpp"
#include "spectra/host_matrix.hpp"
#include "spectra/work_times.hpp"

namespace lacuna::detail {
namespace {

// Enough for double precision at a norm of 1/16.
constexpr int scaled_degree = 10;

/// Enough squarings to start from a norm of 1/16. Even a matrix of small norm gets four steps for each row,
/// so that the far end of a chain is reached to full accuracy.
int squarings_for(const SparsePtr& matrix) {
  const double largest = greater(reduced(ReduceOp::abs_max, matrix), 0.25);
  return static_cast<int>(std::ceil(std::log2(largest) + std::log2(static_cast<double>(matrix->rows)) + 4));
}

bool conserves_sums(const SparsePtr& matrix) { return reduced(ReduceOp::max, generator_misfit(matrix)) <= 0; }

/// An exponential whose diagonal d is stored separately, both as d and as d - 1. In d a slow rate would be
/// rounded away, and in d - 1 a value that has decayed.
class SquaredMatrix {
 public:
  /// Starts with the exponential of `scale` times the matrix.
  SquaredMatrix(const SparsePtr& matrix, double scale)
      : size_(matrix->rows),
        rest_(unset_square(matrix->dtype())),
        product_(unset_square(matrix->dtype())),
        diagonal_(matrix->dtype(), size_),
        less_one_(matrix->dtype(), size_) {
    const DensePtr scaled = unset_square(matrix->dtype());
    assign_to(scaled, matrix);
    assign_to(scaled, scale * as_matrix(scaled));
    assign_to(rest_, as_matrix(scaled) / scaled_degree);
    for (int k = scaled_degree - 1; k > 0; --k) {
      assign_to(product_, as_matrix(scaled) * as_matrix(rest_));
      assign_to(rest_, (as_matrix(scaled) + as_matrix(product_)) / k);
    }
    less_one_ = diagonal_in(rest_);
    diagonal_in(rest_) = 0;
    diagonal_ = less_one_ + 1.0;
  }

  void square() {
    const AnyExpression rest = as_matrix(rest_);
    assign_to(product_, rest * rest);
    less_one_ = hadamard(less_one_, diagonal_ + 1.0) + diagonal_in(product_);
    assign_to(rest_,
              as_matrix(product_) + diagonal_matrix(diagonal_) * rest + rest * diagonal_matrix(diagonal_));
    diagonal_in(rest_) = 0;
    diagonal_ = hadamard(diagonal_, diagonal_) + diagonal_in(product_);
    keep_the_better();
  }

  /// Each squaring would double the error in the columns' sums.
  void restore_sums() {
    const AnyVector moved = vector_of(row_sums(transpose(as_matrix(rest_))), size_);
    const AnyVector factors = vector_of(1.0 / (diagonal_ + moved), size_);
    assign_to(rest_, as_matrix(rest_) * diagonal_matrix(factors));
    diagonal_ = hadamard(factors, diagonal_);
    less_one_ = -1.0 * hadamard(factors, moved);
    keep_the_better();
  }

  DensePtr finish() {
    diagonal_in(rest_) = diagonal_;
    return rest_;
  }

 private:
  DensePtr unset_square(DType dtype) const {
    return dense_allocated(current_device(), dtype, size_, size_, Layout::col_major);
  }

  AnyVector diagonal_in(const DensePtr& square) const {
    return AnyVector(
        std::make_shared<DenseState>(part_of(*reshaped(*square, 1), {0, size_, size_ + 1}, {0, 1, 1})));
  }

  void keep_the_better() {
    const AnyVector has_decayed = vector_of(abs(diagonal_) < 0.5, size_);
    less_one_ = where(has_decayed, diagonal_ - 1.0, less_one_);
    diagonal_ = where(has_decayed, diagonal_, less_one_ + 1.0);
  }

  Index size_;
  DensePtr rest_;  // With zeros on the diagonal.
  DensePtr product_;
  AnyVector diagonal_;
  AnyVector less_one_;
};

DensePtr scaled_and_squared(const SparsePtr& matrix, bool restores_sums) {
  const int squarings = squarings_for(matrix);
  SquaredMatrix power(matrix, std::ldexp(1.0, -squarings));
  for (int k = 0; k < squarings; ++k) {
    Watcher::tell();
    power.square();
    if (restores_sums) power.restore_sums();
  }
  return power.finish();
}

/// A fast rate that cancels, as in a rotation, leaves its rounding in the exponent.
void require_insensitive(const SparsePtr& matrix, const DensePtr& exponential) {
  const Index size = matrix->rows;
  const SparsePtr roots = formed(sqrt(abs(matrix)));
  const AnyVector rounding =
      vector_of(epsilon_of(DType::f64) * row_sums(hadamard(roots, adjoint(roots))), size);
  if (reduced(ReduceOp::max, rounding) < 1e-2) return;
  const DensePtr moved = scaled_and_squared(formed(matrix + diagonal_matrix(2.0 * rounding)), false);
  const double largest = reduced(ReduceOp::abs_max, as_matrix(exponential));
  const double change = reduced(ReduceOp::abs_max, as_matrix(moved) - as_matrix(exponential));
  const bool overflows = !std::isfinite(largest) && reduced(ReduceOp::max, real(diagonal(matrix))) > 700;
  if (!overflows && !(std::isfinite(largest) && change <= 0.1 * largest))
    throw ConvergenceError(
        "expm: the matrix's norm is too large, since the rounding of its entries decides the result",
        HUGE_VAL);
}

}  // namespace

DensePtr dense_exponential(const SparsePtr& matrix) {
  // Below this, squaring loses less than 1e-12.
  constexpr double least_stiff_rate = 1e3;
  if (reduced(ReduceOp::abs_max, matrix) < least_stiff_rate) return scaled_and_squared(matrix, false);
  if (conserves_sums(matrix)) return scaled_and_squared(matrix, true);
  if (const SparsePtr adjoint = formed(detail::adjoint(matrix)); conserves_sums(adjoint)) {
    const DensePtr result = dense_shape(matrix->dtype(), 0, 0, Layout::col_major);
    assign_to(result, detail::adjoint(as_matrix(scaled_and_squared(adjoint, true))));
    return result;
  }
  const DensePtr result = scaled_and_squared(matrix, false);
  require_insensitive(matrix, result);
  return result;
}

double dense_exponential_seconds(const SparsePtr& matrix) {
  const auto size = static_cast<double>(matrix->rows);
  return (scaled_degree + squarings_for(matrix)) *
         (square_seconds(matrix->dtype(), matrix->rows) + 8 * pass_seconds(size * size));
}

}  // namespace lacuna::detail
