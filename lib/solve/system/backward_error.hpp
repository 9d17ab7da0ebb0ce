#pragma once

#include <optional>

#include "solve/system/inner_product.hpp"

namespace lacuna::detail {

/// One process's rows of a square matrix. Its columns are the process's own, and then those of other
/// processes.
class RowShare : public Operator {
 public:
  using Operator::Operator;

  /// The vector's own part, followed by the elements for those other columns. All processes call it.
  virtual AnyVector extended(const AnyVector& own) const = 0;

  SparsePtr entries;
  // Of the whole matrix.
  bool is_hermitian = false;
  bool has_uneven_columns = false;
};

/// Judges a solution by its residual, row by row. norm(b - A*x) / norm(b) can't: one penalty or huge row
/// hides all the others from it.
///
/// A row's error is |r| / (|A| * |x| + |b|), which no scaling of rows or columns changes. But where the
/// solution dies away, no iteration makes that small, and nobody needs it to. So where the matrix reveals the
/// unknowns' units, a floor is added below: what the row would have if its unknowns were of the usual size.
class BackwardError {
 public:
  enum class Floor : std::uint8_t {
    none,
    where_known,  // The columns are even, or the matrix is Hermitian, so that its diagonal gives the units.
    where_needed  // Also for other matrices, in rows whose b is 0. It is for when nothing more can be gained.
  };

  /// Without entries, the operator is probed for the sizes of its rows, and its columns are taken to be even.
  BackwardError(const SparsePtr& entries, OperatorPtr product, std::shared_ptr<const InnerProduct> inner)
      : share_(dynamic_cast<const RowShare*>(product.get())),
        entries_(share_ != nullptr ? share_->entries : entries),
        product_(std::move(product)),
        inner_(std::move(inner)) {}
  explicit BackwardError(const SparsePtr& entries)
      : BackwardError(entries, nullptr, std::make_shared<InnerProduct>()) {}

  struct Errors {
    double mean;     // The root mean square.
    AnyVector rows;  // In double precision.
  };

  /// r is b - A * x. Waits. A huge x makes any residual look small, and a singular matrix gives one. So where
  /// the columns are even, x counts as at most `most_gain` times the usual ratio of b to its row.
  Errors measure(const AnyVector& x, const AnyVector& b, const AnyVector& r, Floor floor,
                 double most_gain = HUGE_VAL);

  /// An ordinary matrix's rows differ a little in size, and then so does this error from the relative
  /// residual. A first answer that is within this bound stands. Correcting it would cost half as many
  /// iterations again (1138_bus).
  static double lenient(double tolerance) { return greater(tolerance, lesser(10 * tolerance, 1e-4)); }

  /// The relative residual that rounding the exact solution may leave, which is large if the matrix is
  /// ill-conditioned.
  static double rounding_level(const SparsePtr& matrix, const AnyVector& x, double norm_of_b);

  /// Zeroes the rows of r whose error is at most `tolerance`, so that they don't hide the rest from a
  /// correction.
  static void keep_unsolved(AnyVector& r, const Errors& errors, double tolerance);

  void values_changed() { units_.reset(); }
  void assume_even_columns() { units_ = Units::even; }

 private:
  enum class Units : std::uint8_t { even, from_diagonal, unknown };

  AnyVector errors_from_entries(const AnyVector& x, const AnyVector& b, const AnyVector& r, Floor floor,
                                double most_gain);
  AnyVector errors_from_probes(const AnyVector& x, const AnyVector& b, const AnyVector& r,
                               double most_gain) const;

  Units find_units() const;

  const RowShare* share_;
  SparsePtr entries_;
  OperatorPtr product_;
  std::shared_ptr<const InnerProduct> inner_;
  std::optional<Units> units_;
};

}  // namespace lacuna::detail
