#pragma once

#include "spectra/given_matrix.hpp"
#include "spectra/small.hpp"

namespace lacuna::detail {

/// Orthonormal vectors, which are added one at a time. With a `metric` M, they are so in the inner product x'
/// M y.
class Basis {
 public:
  Basis(DType dtype, Index rows, Index capacity, std::optional<AnyExpression> metric = {});

  AnyVector column(Index number) const { return AnyVector(columns_of(vectors_, number, 1)); }
  AnyExpression first(Index count) const { return as_matrix(columns_of(vectors_, 0, count)); }
  DType dtype() const { return vectors_->dtype; }
  Index rows() const { return vectors_->rows; }

  /// Makes column `number` orthonormal to those before it, and returns its coordinates as it was. If they
  /// span it, the last is 0, and a random direction takes its place. Most of it lies along the `recent` last
  /// columns.
  Eigen::VectorXcd orthonormalise(Index number, Index recent);

  /// Makes the column a random direction that is orthonormal to those before it, if there is one.
  void draw(Index number);

  /// Replaces the first columns by these combinations.
  void rotate(const Small& combinations);

 private:
  /// Returns the coordinates that it took away, and then the norm that is left. Waits.
  Eigen::VectorXcd project_out(Index number, Index recent);
  bool settle(Index number, Index recent, Eigen::VectorXcd& coordinates);

  DensePtr vectors_;
  std::optional<AnyExpression> metric_;
  AnyVector image_;   // A column times the metric.
  DensePtr numbers_;  // What project_out() reads in one piece.
  std::uint64_t draws_ = 0;
};

}  // namespace lacuna::detail
