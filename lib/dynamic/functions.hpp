#pragma once

#include "dynamic/any_expression.hpp"

// The public functions' names, for expressions at run time.
namespace lacuna::detail {

AnyExpression operator+(const AnyExpression& a, const AnyExpression& b);
AnyExpression operator-(const AnyExpression& a, const AnyExpression& b);
AnyExpression operator-(const AnyExpression& a);

/// Scaling, or the matrix product.
AnyExpression operator*(const AnyExpression& a, const AnyExpression& b);

// Element by element.
AnyExpression operator/(const AnyExpression& a, const AnyExpression& b);
AnyExpression hadamard(const AnyExpression& a, const AnyExpression& b);
AnyExpression cast(const AnyExpression& a, DType dtype);
AnyExpression real(const AnyExpression& a);
AnyExpression imag(const AnyExpression& a);
AnyExpression conj(const AnyExpression& a);
AnyExpression abs(const AnyExpression& a);
AnyExpression sqrt(const AnyExpression& a);
AnyExpression exp(const AnyExpression& a);
AnyExpression log(const AnyExpression& a);
AnyExpression sign(const AnyExpression& a);
AnyExpression isfinite(const AnyExpression& a);
AnyExpression spones(const AnyExpression& a);
AnyExpression maximum(const AnyExpression& a, const AnyExpression& b);
AnyExpression minimum(const AnyExpression& a, const AnyExpression& b);
AnyExpression pow(const AnyExpression& a, const AnyExpression& b);
AnyExpression hypot(const AnyExpression& a, const AnyExpression& b);
AnyExpression clamp(const AnyExpression& a, const AnyExpression& low, const AnyExpression& high);
AnyExpression where(const AnyExpression& mask, const AnyExpression& a, const AnyExpression& b);

// Structure.
AnyExpression transpose(const AnyExpression& a);
AnyExpression adjoint(const AnyExpression& a);
AnyExpression diagonal(const AnyExpression& matrix);
AnyExpression diagonal_matrix(const AnyExpression& vector);
AnyExpression row_sums(const AnyExpression& matrix);
AnyExpression tril(const AnyExpression& matrix, Index highest = 0);
AnyExpression triu(const AnyExpression& matrix);
AnyExpression prune(const AnyExpression& matrix);
AnyExpression select(const AnyExpression& a, const Selections& chosen);

// Reductions are scalars on the device, in double precision.
AnyExpression reduction(ReduceOp op, const AnyExpression& a);
AnyExpression dot(const AnyExpression& a, const AnyExpression& b);
AnyExpression norm(const AnyExpression& a);

}  // namespace lacuna::detail
