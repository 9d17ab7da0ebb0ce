#pragma once

#include "solve/system/linear_system.hpp"

namespace lacuna::detail {

/// Some of this process's unknowns, in their order.
struct Subset {
  /// Those whose element of the mask, which is in double precision, isn't 0. Waits.
  Subset(const AnyVector& mask, DType dtype);

  Index size() const { return restriction->rows; }

  /// Their elements of a vector.
  AnyVector part_of(const AnyExpression& whole) const;

  /// The reverse, with 0 for the other unknowns. The type stays.
  AnyVector spread(const AnyVector& part) const;

  Selection list;
  SparsePtr restriction;  // Their rows of the identity.
  SparsePtr extension;    // Its transpose.
};

/// Row i has a 1 in column columns[i].
SparsePtr one_in_each_row(const Array<std::int32_t>& columns, Index cols, DType dtype);

/// A(rows, cols). Null stands for all columns.
SystemPtr block_of(const LinearSystem& a, const Subset& rows, const Subset* cols);

/// A(kept, kept) + A(kept, other) * diagonal(weights) * coupling, where `coupling` is A(other, kept).
SystemPtr updated_block(const LinearSystem& a, const Subset& kept, const Subset& other,
                        const AnyVector& weights, const LinearSystem& coupling);

}  // namespace lacuna::detail
