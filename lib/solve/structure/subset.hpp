#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// Some of this process's unknowns, in their order.
class Subset {
 public:
  /// Those whose element of the mask, which is in double precision, isn't 0. Waits.
  explicit Subset(const AnyVector& mask);

  Index size() const { return list_.range.count; }
  const Selection& list() const { return list_; }

  /// Their elements of a vector, and the reverse.
  AnyExpression part_of(const AnyVector& whole) const {
    return select(whole, Selections{list_, {true, {}, {}}});
  }
  void place(const AnyExpression& part, const AnyVector& whole) const {
    evaluate_selected(TreeOf(part), whole.state(), {list_, {true, {}, {}}}, Combine::replace);
  }

  /// With 0 for the other unknowns.
  AnyVector spread(const AnyVector& part) const;
  AnyVector mask() const { return spread(unset_doubles(size()) = 1); }

  /// Their columns of the identity.
  SparsePtr extension(DType dtype) const;

 private:
  Selection list_;
  Index among_;
};

/// A(rows, cols). Null stands for all columns.
SystemPtr block_of(const LinearSystem& a, const Subset& rows, const Subset* cols);

/// A(kept, kept) + A(kept, other) * diagonal(weights) * coupling, where `coupling` is A(other, kept).
SystemPtr updated_block(const LinearSystem& a, const Subset& kept, const Subset& other,
                        const AnyVector& weights, const LinearSystem& coupling);

}  // namespace lacuna::detail
