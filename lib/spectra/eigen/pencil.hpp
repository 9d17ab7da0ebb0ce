#pragma once

#include "spectra/basis.hpp"
#include "spectra/eigen/monitor.hpp"

namespace lacuna::detail {

/// K v = value * M v, where M is the identity if there is none, with the scale of each of its equations.
class Pencil {
 public:
  Pencil(GivenMatrix stiffness, std::optional<GivenMatrix> mass, bool hermitian, Monitor& watcher);

  AnyExpression times_mass(const AnyExpression& x) const { return m ? m->product() * x : x; }
  bool has_entries() const { return k.entries && (!m || m->entries); }
  SparsePtr mass_entries() const { return m ? m->entries : sparse_identity(k.dtype, k.rows); }
  double epsilon() const { return greater(k.epsilon, m ? m->epsilon : 0); }

  /// Judges the first columns of r = K x - M x values, each row on its own scale. Rounding excuses a residual
  /// of at most `most_rounding`, unless the precision allows none that small. Waits.
  Residuals measure(const DensePtr& x, const DensePtr& mx, const DensePtr& r,
                    const Eigen::VectorXd& magnitudes, double most_rounding = HUGE_VAL) const;

  /// How far rounding the entries would move an eigenvalue near 0 that has this vector. Waits.
  double rounding_of(const AnyVector& x) const;

  /// For methods that multiply mixtures of all vectors by K, and so spread the largest rows' rounding.
  void excuse_normwise_rounding();

  GivenMatrix k;
  std::optional<GivenMatrix> m;
  bool is_hermitian;
  Monitor& monitor;
  AnyVector row_norms;     // K's, none of them 0. They set the rounding in each row of a product.
  AnyVector mass_norms;    // Those of M's rows.
  double least_ratio = 1;  // The least of row_norms / mass_norms.
  bool is_uneven = false;  // Whether the rows differ so much that a plain norm would hide some.
  DensePtr start;          // The user's vectors, if any.
  bool takes_whole_space = false;

 private:
  /// For each column, the norm of r and that of the terms of K x and value * M x, both relative to the norm
  /// of M x. Uneven rows are weighted to balance them.
  std::pair<Eigen::VectorXd, Eigen::VectorXd> balanced_norms(const AnyExpression& x, const AnyExpression& mx,
                                                             const AnyExpression& r,
                                                             const Eigen::VectorXd& magnitudes) const;

  double least_rounding_ = 0;
};

}  // namespace lacuna::detail
