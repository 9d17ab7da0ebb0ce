#pragma once

#include "spectra/given_matrix.hpp"
#include "spectra/host_matrix.hpp"

namespace lacuna::detail {

/// Orthonormal vectors, which are added one at a time. With a `metric` M, they are so in the inner product x'
/// M y.
class Basis {
 public:
  Basis(DType dtype, Index rows, Index capacity, std::optional<AnyExpression> metric = {});

  AnyVector column(Index number) const { return AnyVector(columns_of(vectors_, number, 1)); }
  AnyExpression first(Index count) const { return as_matrix(columns_of(vectors_, 0, count)); }
  const DensePtr& vectors() const { return vectors_; }
  DType dtype() const { return vectors_->dtype; }
  Index rows() const { return vectors_->rows; }

  /// Keeps the columns that there are.
  void reserve(Index capacity);

  /// Random directions are multiplied by `weights`, of which `dimension` aren't 0.
  void draw_with(const AnyVector& weights, Index dimension);
  void seed(std::uint64_t number) { draws_ = number << 32U; }
  Index dimension() const { return dimension_; }

  /// Deflation: the first columns belong to huge values, so later ones are orthogonalised against them
  /// repeatedly, until far less than rounding is left.
  void deflate(Index count) { deflated_ = count; }

  /// Orthonormalises column `number` against those before it, and returns its Gram-Schmidt coefficients
  /// followed by its remaining norm. If nothing remains, that is 0 and a random direction replaces the
  /// column. The last `recent` columns, along which most of it lies, are projected out first.
  Eigen::VectorXcd orthonormalise(Index number, Index recent);

  /// Makes the column a random direction that is orthonormal to those before it, if there is one.
  void draw(Index number);

  /// Replaces the columns from `from` on by these combinations of them.
  void rotate(const HostMatrix& combinations, Index from = 0);

 private:
  /// One pass of Gram-Schmidt. Returns the coefficients, and then the norm that is left. Waits.
  Eigen::VectorXcd project_out(Index number, Index recent);
  Eigen::VectorXcd project_out_deflated(Index number);
  bool settle(Index number, Index recent, Eigen::VectorXcd& coordinates);

  DensePtr vectors_;
  std::optional<AnyExpression> metric_;
  AnyVector image_;   // A column times the metric.
  DensePtr numbers_;  // The coefficients and the norm, which one transfer brings to the host.
  std::optional<AnyExpression> weights_;
  Index dimension_;
  Index deflated_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace lacuna::detail
