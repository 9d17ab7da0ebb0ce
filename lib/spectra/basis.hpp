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

  /// The first columns belong to huge values, so the later ones are kept free of them far below rounding.
  void set_aside(Index count) { aside_ = count; }

  /// Makes column `number` orthonormal to those before it, and returns its coordinates as it was. If they
  /// span it, the last is 0, and a random direction takes its place. Most of it lies along the `recent` last
  /// columns.
  Eigen::VectorXcd orthonormalise(Index number, Index recent);

  /// Makes the column a random direction that is orthonormal to those before it, if there is one.
  void draw(Index number);

  /// Replaces the columns from `from` on by these combinations of them.
  void rotate(const HostMatrix& combinations, Index from = 0);

 private:
  /// Returns the coordinates that it took away, and then the norm that is left. Waits.
  Eigen::VectorXcd project_out(Index number, Index recent);
  Eigen::VectorXcd project_out_aside(Index number);
  bool settle(Index number, Index recent, Eigen::VectorXcd& coordinates);

  DensePtr vectors_;
  std::optional<AnyExpression> metric_;
  AnyVector image_;   // A column times the metric.
  DensePtr numbers_;  // What project_out() reads in one piece.
  std::optional<AnyExpression> weights_;
  Index dimension_;
  Index aside_ = 0;
  std::uint64_t draws_ = 0;
};

}  // namespace lacuna::detail
