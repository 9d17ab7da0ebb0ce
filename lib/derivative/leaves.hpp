#pragma once

#include "dynamic/statements.hpp"
#include "storage/observer.hpp"

// Containers of any kind, as leaves of expressions.
namespace lacuna::detail::derivative {

bool is_container(const AnyExpression& node);
const DensePtr& values_in(const AnyExpression& container);

/// The same shape or pattern, around other values.
AnyExpression around(const DensePtr& values, const AnyExpression& container);

/// The sparse matrix or SparseBlocks that the state is.
AnyExpression leaf_of(const SparsePtr& state, bool has_members);

void assign_container(const AnyExpression& container, const AnyExpression& value);

/// Computes it into new memory.
AnyExpression copied(const AnyExpression& value);

/// The same, unless it is a container or a number.
AnyExpression stored(const AnyExpression& value);

AnyExpression filled(DType dtype, Extents extents, double value, Kind kind);
inline AnyExpression ones(DType dtype, Index size) {
  return filled(real_of(dtype), {size, 1}, 1, Kind::vector);
}

AnyExpression expression_of(const Tree& tree);

/// Whether any node passes the test.
bool has_node(const AnyExpression& root, const std::function<bool(const AnyExpression&)>& test);

}  // namespace lacuna::detail::derivative
