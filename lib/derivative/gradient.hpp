#pragma once

#include "derivative/leaves.hpp"
#include "storage/pattern.hpp"

namespace lacuna::detail::derivative {

/// A node's gradient. That of a matrix may be left * transpose(right), and is then formed only where the
/// matrix has entries. It may have elements where a sparse node has none, and a real node's may be complex:
/// those parts are dropped at the containers, or before a function that isn't linear.
struct Gradient {
  Gradient(AnyExpression value) : left(std::move(value)) {}
  Gradient(AnyExpression first, AnyExpression second) : left(std::move(first)), right(std::move(second)) {}

  AnyExpression whole() const { return right ? left * transpose(*right) : left; }
  Gradient transposed() const { return right ? Gradient(*right, left) : Gradient(transpose(left)); }

  /// As a dense array of the node's kind and type.
  AnyExpression dense_for(const AnyExpression& node) const;

  AnyExpression left;
  std::optional<AnyExpression> right;
};

/// Drops an imaginary part, and rounds, if it has to.
AnyExpression fitted(const AnyExpression& gradient, DType dtype);

AnyExpression total(const AnyExpression& array);

/// A gradient that isn't finite must spread, as in any other statement, though solvers refuse it. Waits.
bool is_finite(const AnyExpression& gradient);

/// Takes matrices to their values on one pattern, and back. SparseBlocks have a row of values for each
/// member.
class Entries {
 public:
  Entries(PatternPtr pattern, std::optional<Index> members)
      : pattern_(std::move(pattern)), members_(members) {}

  /// Those of a sparse node. It computes the node, unless its pattern is plain without that.
  explicit Entries(const AnyExpression& node);

  AnyExpression values_of(const AnyExpression& matrix) const;
  AnyExpression matrix_with(const AnyExpression& values) const;
  AnyExpression matrix_of(DType dtype, double value) const;
  const PatternPtr& pattern() const { return pattern_; }
  Index count() const { return pattern_->csr.nnz; }

 private:
  PatternPtr pattern_;
  std::optional<Index> members_;
};

}  // namespace lacuna::detail::derivative
