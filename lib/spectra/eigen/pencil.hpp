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

  /// Judges the first columns of r = K x - M x values, each row on its own scale. `most_rounding` is what
  /// rounding may excuse, unless less can't be reached. Waits.
  Residuals measure(const DensePtr& x, const DensePtr& mx, const DensePtr& r,
                    const Eigen::VectorXd& magnitudes, double most_rounding = HUGE_VAL) const;

  /// What rounding the entries would change a small value by, if this were its vector. Waits.
  double rounding_of(const AnyVector& x) const;

  /// For methods that multiply mixtures of all vectors by K, and so spread the largest rows' rounding.
  void excuse_normwise_rounding();

  GivenMatrix k;
  std::optional<GivenMatrix> m;
  bool is_hermitian;
  Monitor& monitor;
  AnyVector row_sizes;     // Of K, none of them 0. Rounding in a row of a product is relative to its own.
  AnyVector mass_sizes;    // Of M's rows.
  double least_ratio = 1;  // Of the two.
  bool is_uneven = false;  // Whether the rows differ so much that a plain norm would hide some.
  DensePtr start;          // The user's vectors, if any.
  bool takes_whole_space = false;

 private:
  /// The norms of each column of r and of x, with the weights that balance the rows, over those of M x.
  std::pair<Eigen::VectorXd, Eigen::VectorXd> balanced_norms(const AnyExpression& x, const AnyExpression& mx,
                                                             const AnyExpression& r,
                                                             const Eigen::VectorXd& magnitudes) const;

  double least_rounding_ = 0;
};

}  // namespace lacuna::detail
