// Peters and Wilkinson's least squares. Complete pivoting gives A = L * D * U, in which D takes the scale of
// heavy rows and uneven columns, and L and U are well conditioned. The pseudo-inverse is the product of
// theirs.
#include <Eigen/QR>

#include "base/watcher.hpp"
#include "spectra/fit/direct_fit.hpp"

namespace lacuna::detail {
namespace {

/// Elimination that compares each entry with the terms that were summed into it, to tell rounding from a
/// small entry. So the rank doesn't depend on the units of rows or columns.
template <class T>
class CompletePivoting {
 public:
  using Block = Eigen::MatrixX<T>;
  using Numbers = Eigen::VectorX<Index>;

  CompletePivoting(Block matrix, double precision)
      : a_(std::move(matrix)),
        precision_(precision),
        rows_(Numbers::LinSpaced(a_.rows(), 0, a_.rows() - 1)),
        cols_(Numbers::LinSpaced(a_.cols(), 0, a_.cols() - 1)),
        largest_(magnitudes(a_).colwise().maxCoeff()),
        squares_(lesser(a_.rows(), a_.cols()), lesser(a_.rows(), a_.cols())) {
    while (rank_ < squares_.rows() && finds_pivot()) {
      Watcher::tell();
      const double pivot = std::abs(a_(rank_, rank_));
      const double rounding = rounding_scale(1, 1)(0, 0);
      if (!(pivot > tolerance() * rounding)) {
        clear_rounding();
        continue;
      }
      // Beside a pivot that is little more than rounding, clearing would be a large change.
      if (pivot > 1e-9 * rounding) clear_cancelled();
      eliminate();
    }
  }

  Block lower() const { return a_.leftCols(rank_).template triangularView<Eigen::UnitLower>(); }
  Block upper() const { return a_.topRows(rank_).template triangularView<Eigen::UnitUpper>(); }
  Eigen::VectorX<T> pivots() const { return a_.diagonal().head(rank_); }
  /// The original indices of the factors' rows and columns.
  const Numbers& rows() const { return rows_; }
  const Numbers& cols() const { return cols_; }

 private:
  static constexpr double epsilon = 0x1p-52;

  /// Within a factor of 1.5 of the magnitudes, and much faster for complex numbers.
  template <class Part>
  static auto magnitudes(const Part& part) {
    if constexpr (std::is_same_v<T, double>) {
      return part.cwiseAbs();
    } else {
      return part.real().cwiseAbs() + part.imag().cwiseAbs();
    }
  }

  Index rows_left() const { return a_.rows() - rank_; }
  Index cols_left() const { return a_.cols() - rank_; }

  /// Each step adds its own rounding to that of the data.
  double tolerance() const {
    return greater(4 * precision_, (32 + 4 * std::sqrt(static_cast<double>(rank_))) * epsilon);
  }

  /// Complete pivoting: moves the largest remaining entry to the next position on the diagonal.
  bool finds_pivot() {
    Index row = 0;
    Index col = 0;
    if (!(largest_.tail(cols_left()).maxCoeff(&col) > 0)) return false;
    col += rank_;
    magnitudes(a_.col(col).tail(rows_left())).maxCoeff(&row);
    row += rank_;
    a_.row(rank_).swap(a_.row(row));
    a_.col(rank_).swap(a_.col(col));
    std::swap(rows_(rank_), rows_(row));
    std::swap(cols_(rank_), cols_(col));
    std::swap(largest_(rank_), largest_(col));
    return true;
  }

  /// How far these first entries of the Schur complement move, as a root mean square, if each term of
  /// L * D * U changes by its own size.
  Eigen::MatrixXd rounding_scale(Index rows, Index cols) const {
    const Index k = rank_;
    if (k == 0) return Eigen::MatrixXd::Zero(rows, cols);
    const auto done = a_.topLeftCorner(k, k);
    const auto squares = squares_.topLeftCorner(k, k);
    const auto weights = [&](const Block& part, const auto& triangle, const auto& squared) {
      Eigen::MatrixXd sums = part.cwiseAbs2();
      for (Index j = 0; j < part.cols(); ++j) {
        Eigen::VectorX<T> shares = part.col(j);
        triangle.solveInPlace(shares);
        const Eigen::VectorXd terms = shares.cwiseAbs2();
        sums.col(j).noalias() += squared * terms;
      }
      return sums;
    };
    const Eigen::MatrixXd of_rows = weights(a_.block(k, 0, rows, k).transpose(),
                                            done.transpose().template triangularView<Eigen::UnitUpper>(),
                                            squares.transpose().template triangularView<Eigen::UnitUpper>());
    const Eigen::MatrixXd of_cols =
        weights(a_.block(0, k, k, cols), done.template triangularView<Eigen::UnitUpper>(),
                squares.template triangularView<Eigen::UnitUpper>());
    // The pivots are shared between the two sides, so that no square overflows.
    const double unit = std::abs(a_(k, k));
    const Eigen::VectorXd pivots = (done.diagonal().cwiseAbs() / unit).cwiseMin(1e300);
    const Eigen::MatrixXd left = pivots.asDiagonal() * of_rows;
    const Eigen::MatrixXd right = pivots.asDiagonal() * of_cols;
    return unit * (left.transpose() * right).cwiseSqrt();
  }

  /// The largest entry is rounding, but smaller ones in lighter rows or columns may not be.
  void clear_rounding() {
    // With less of a margin, the entries that remain would be no larger than the change.
    const Eigen::MatrixXd bounds = 64 * tolerance() * rounding_scale(rows_left(), cols_left());
    auto rest = a_.bottomRightCorner(rows_left(), cols_left());
    rest = (magnitudes(rest).array() <= bounds.array()).select(T{}, rest);
    rest(0, 0) = 0;
    largest_.tail(cols_left()) = magnitudes(rest).colwise().maxCoeff();
  }

  /// A heavy row that repeats others must cancel exactly, or its residual would outweigh the light rows.
  void clear_cancelled() {
    constexpr double share = 8 * epsilon;
    const Index k = rank_;
    auto below = a_.col(k).tail(rows_left() - 1);
    const Eigen::VectorXd pivots = share * magnitudes(a_.diagonal().head(k));
    Eigen::VectorXd bounds = Eigen::VectorXd::Zero(below.size());
    for (Index j = 0; j < k; ++j) {
      if (a_(j, k) != T{})
        bounds += pivots(j) * std::abs(a_(j, k)) * magnitudes(a_.col(j).tail(below.size()));
    }
    below = (magnitudes(below).array() <= bounds.array()).select(T{}, below);
    const Eigen::VectorXd along = pivots.cwiseProduct(magnitudes(a_.row(k).head(k)).transpose());
    for (Index j = k + 1; j < a_.cols(); ++j) {
      if (a_(k, j) == T{} || std::abs(a_(k, j)) > along.dot(magnitudes(a_.col(j).head(k)))) continue;
      a_(k, j) = 0;
      largest_(j) = magnitudes(a_.col(j).tail(rows_left())).maxCoeff();
    }
  }

  void eliminate() {
    const Index k = rank_++;
    const T pivot = a_(k, k);
    auto below = a_.col(k).tail(rows_left());
    // Eigen's own complex division squares its operands.
    for (T& entry : below) entry /= pivot;
    for (Index j = rank_; j < a_.cols(); ++j) {
      if (a_(k, j) == T{}) continue;
      auto column = a_.col(j).tail(rows_left());
      column -= a_(k, j) * below;
      largest_(j) = rows_left() > 0 ? magnitudes(column).maxCoeff() : 0;
      a_(k, j) /= pivot;
    }
    squares_.row(k).head(k) = a_.row(k).head(k).cwiseAbs2();
    squares_.col(k).head(k) = a_.col(k).head(k).cwiseAbs2();
  }

  Block a_;
  double precision_;
  Numbers rows_;
  Numbers cols_;
  Eigen::RowVectorXd largest_;  // In each column of the Schur complement.
  Eigen::MatrixXd squares_;     // The squared magnitudes of L and U, for the pivots so far.
  Index rank_ = 0;
};

template <class T>
class DenseFit final : public DirectFit {
 public:
  using Block = Eigen::MatrixX<T>;
  using Column = Eigen::VectorX<T>;

  DenseFit(const CompletePivoting<T>& factors, double damp)
      : rows_(factors.rows()),
        cols_(factors.cols()),
        pivots_(factors.pivots()),
        lower_(factors.lower()),
        upper_(factors.upper().adjoint()),
        damp_(damp) {
    // A square triangle needs no QR.
    if (rank() > 0 && rank() < rows_.size()) lower_qr_.emplace(lower_);
    if (rank() > 0 && rank() < cols_.size()) upper_qr_.emplace(upper_);
    if (rank() > 0 && damp > 0)
      damped_ = std::make_unique<DenseFit>(CompletePivoting<T>(damped_core(), 0), 0);
  }

  std::optional<AnyVector> solve(const AnyVector& b) override {
    Column given(b.state()->rows);
    read_dense(*b.state(), Layout::row_major, given.data());
    Column x = solved(given);
    return AnyVector(
        dense_copied(current_device(), b.dtype(), x.size(), 1, Layout::row_major, {x.data(), x.size()}));
  }

  bool refines() const override { return false; }
  const char* name() const override { return "Dense LU with complete pivoting"; }

 private:
  Index rank() const { return pivots_.size(); }

  /// The damped problem for U * x. It leaves out the null vectors, along which rounding would be divided by
  /// the square of damp.
  Block damped_core() const {
    Block core(2 * rank(), rank());
    core.topRows(rank()) = lower_.topRows(rank());
    if (lower_qr_) core.topRows(rank()).template triangularView<Eigen::StrictlyLower>().setZero();
    core.topRows(rank()) *= pivots_.asDiagonal();
    Block inverse = Block::Identity(rank(), rank());
    divide_by_upper(inverse);
    core.bottomRows(rank()) = damp_ * inverse;
    return core;
  }

  template <class Part>
  void divide_by_upper(Part& part) const {
    if (upper_qr_) {
      upper_.topRows(rank()).adjoint().template triangularView<Eigen::Lower>().solveInPlace(part);
    } else {
      upper_.adjoint().template triangularView<Eigen::Upper>().solveInPlace(part);
    }
  }

  Column solved(const Column& b) const {
    Column x = Column::Zero(cols_.size());
    if (rank() == 0) return x;
    Column y = b(rows_);
    if (lower_qr_) y.applyOnTheLeft(lower_qr_->householderQ().adjoint());
    y.conservativeResize(rank());
    if (damped_) {
      Column below = b.tail(cols_.size())(cols_);
      if (upper_qr_) below.applyOnTheLeft(upper_qr_->householderQ().adjoint());
      y = damped_->solved((Column(2 * rank()) << y, below.head(rank())).finished());
    } else {
      if (lower_qr_) {
        lower_.topRows(rank()).template triangularView<Eigen::Upper>().solveInPlace(y);
      } else {
        lower_.template triangularView<Eigen::Lower>().solveInPlace(y);
      }
      for (Index k = 0; k < rank(); ++k) y(k) /= pivots_(k);
    }
    divide_by_upper(y);
    y.conservativeResizeLike(x);
    if (upper_qr_) y.applyOnTheLeft(upper_qr_->householderQ());
    x(cols_) = y;
    return x;
  }

  Eigen::VectorX<Index> rows_;
  Eigen::VectorX<Index> cols_;
  Column pivots_;
  Block lower_;
  Block upper_;  // The adjoint of U.
  double damp_;
  std::unique_ptr<DenseFit> damped_;
  // These overwrite lower_ and upper_.
  std::optional<Eigen::HouseholderQR<Eigen::Ref<Block>>> lower_qr_;
  std::optional<Eigen::HouseholderQR<Eigen::Ref<Block>>> upper_qr_;
};

template <class T>
std::unique_ptr<DirectFit> dense_fit_of(const SparsePtr& matrix, double damp, double precision) {
  const DensePtr copy =
      dense_allocated(current_device(), matrix->dtype(), matrix->rows, matrix->cols, Layout::col_major);
  assign_to(copy, matrix);
  Eigen::MatrixX<T> values(matrix->rows, matrix->cols);
  read_dense(*copy, Layout::col_major, values.data());
  return std::make_unique<DenseFit<T>>(CompletePivoting<T>(std::move(values), precision), damp);
}

}  // namespace

std::unique_ptr<DirectFit> dense_fit(const SparsePtr& matrix, double damp, double precision) {
  return is_complex(matrix->dtype()) ? dense_fit_of<std::complex<double>>(matrix, damp, precision)
                                     : dense_fit_of<double>(matrix, damp, precision);
}

double dense_fit_seconds(DType dtype, Index rows, Index cols) {
  // The fit holds three dense copies of the matrix.
  constexpr double most_elements = 0x1p27;
  if (static_cast<double>(rows) * static_cast<double>(cols) > most_elements) return HUGE_VAL;
  // 800 x 600 took 0.6 s on one core.
  constexpr double seconds_per_term = 2e-9;
  // Copying an element takes as long as this many terms.
  constexpr Index copying = 30;
  return (is_complex(dtype) ? 3 : 1) * seconds_per_term * static_cast<double>(rows) *
         static_cast<double>(cols) * static_cast<double>(lesser(rows, cols) + copying);
}

}  // namespace lacuna::detail
