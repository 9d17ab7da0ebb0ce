#pragma once

#include <optional>

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// The componentwise backward error of a solution: |r| / (|A| * |x| + |b|) in each row (Oettli and Prager).
/// No scaling of rows or columns changes it, whereas in norm(r) / norm(b) one penalty row hides all the
/// others.
///
/// Where the solution decays to almost 0, no iteration makes that ratio small, and nobody needs it to. So if
/// the matrix reveals the unknowns' units, the denominator gets a floor: |A| times unknowns of the usual
/// size.
class BackwardError {
 public:
  enum class Floor : std::uint8_t {
    none,
    where_known,  // The columns are even, or the matrix is Hermitian, so that its diagonal gives the units.
    where_needed  // Also for other matrices, in rows whose b is 0. It is for when nothing more can be gained.
  };

  /// An operator without entries is probed for its rows' norms, and its columns are taken to be even.
  BackwardError(OperatorPtr product, std::shared_ptr<const InnerProduct> inner)
      : system_(product->system), product_(std::move(product)), inner_(std::move(inner)) {}
  explicit BackwardError(SystemPtr system) : system_(std::move(system)), inner_(system_->inner()) {}

  struct Errors {
    double mean;     // The root mean square.
    AnyVector rows;  // In double precision.
  };

  /// r is b - A * x. Waits. A huge x makes any residual look small, and a singular matrix gives one. So where
  /// the columns are even, x counts as at most `most_gain` times the usual ratio of b to its row.
  Errors measure(const AnyVector& x, const AnyVector& b, const AnyVector& r, Floor floor,
                 double most_gain = HUGE_VAL);

  /// The bound for a first answer. This error differs a little from the relative residual even on an ordinary
  /// matrix, and closing that gap would cost half as many iterations again (1138_bus).
  static double lenient(double tolerance) { return greater(tolerance, lesser(10 * tolerance, 1e-4)); }

  /// The relative residual that rounding the exact solution may leave, which is large if the matrix is
  /// ill-conditioned.
  static double rounding_level(const SparsePtr& matrix, const AnyVector& x, double norm_of_b);

  /// Zeroes the rows of r whose error is at most `tolerance`, so that they don't hide the rest from a
  /// correction.
  static void keep_unsolved(AnyVector& r, const Errors& errors, double tolerance);

  void values_changed() { units_.reset(); }
  void assume_even_columns() { units_ = Units::even; }

  enum class Units : std::uint8_t { even, from_diagonal, unknown };

  /// These need a matrix with entries. The first may wait, and after it the second doesn't.
  Units units();
  AnyVector errors_from_entries(const AnyVector& x, const AnyVector& b, const AnyVector& r, Floor floor,
                                double most_gain);

 private:
  AnyVector errors_from_probes(const AnyVector& x, const AnyVector& b, const AnyVector& r,
                               double most_gain) const;

  SystemPtr system_;
  OperatorPtr product_;
  std::shared_ptr<const InnerProduct> inner_;
  std::optional<Units> units_;
};

}  // namespace lacuna::detail
