#include "dynamic/functions.hpp"

namespace lacuna::detail {

AnyExpression operator+(const AnyExpression& a, const AnyExpression& b) { return {Op::add, {a, b}}; }

AnyExpression operator-(const AnyExpression& a, const AnyExpression& b) { return {Op::subtract, {a, b}}; }

AnyExpression operator-(const AnyExpression& a) { return {Op::negate, {a}}; }

AnyExpression operator*(const AnyExpression& a, const AnyExpression& b) {
  return {is_array(a.kind()) && is_array(b.kind()) ? Op::product : Op::multiply, {a, b}};
}

AnyExpression operator/(const AnyExpression& a, const AnyExpression& b) { return {Op::divide, {a, b}}; }

AnyExpression hadamard(const AnyExpression& a, const AnyExpression& b) { return {Op::multiply, {a, b}}; }

AnyExpression cast(const AnyExpression& a, DType dtype) {
  return a.dtype() == dtype && a.kind() != Kind::number ? a : AnyExpression(Op::cast, {a}, {}, dtype);
}

AnyExpression real(const AnyExpression& a) {
  return is_complex(a.dtype()) ? AnyExpression(Op::real, {a}) : a;
}

AnyExpression imag(const AnyExpression& a) { return {Op::imag, {a}}; }

AnyExpression conj(const AnyExpression& a) { return {Op::conj, {a}}; }

AnyExpression abs(const AnyExpression& a) { return {Op::abs, {a}}; }

AnyExpression sqrt(const AnyExpression& a) { return {Op::sqrt, {a}}; }

AnyExpression exp(const AnyExpression& a) { return {Op::exp, {a}}; }

AnyExpression log(const AnyExpression& a) { return {Op::log, {a}}; }

AnyExpression sign(const AnyExpression& a) { return {Op::sign, {a}}; }

AnyExpression isfinite(const AnyExpression& a) { return {Op::isfinite, {a}}; }

AnyExpression spones(const AnyExpression& a) { return {Op::spones, {a}}; }

AnyExpression maximum(const AnyExpression& a, const AnyExpression& b) { return {Op::maximum, {a, b}}; }

AnyExpression minimum(const AnyExpression& a, const AnyExpression& b) { return {Op::minimum, {a, b}}; }

AnyExpression pow(const AnyExpression& a, const AnyExpression& b) { return {Op::pow, {a, b}}; }

AnyExpression hypot(const AnyExpression& a, const AnyExpression& b) { return {Op::hypot, {a, b}}; }

AnyExpression clamp(const AnyExpression& a, const AnyExpression& low, const AnyExpression& high) {
  return {Op::clamp, {a, low, high}};
}

AnyExpression where(const AnyExpression& mask, const AnyExpression& a, const AnyExpression& b) {
  return {Op::where, {mask, a, b}};
}

AnyExpression transpose(const AnyExpression& a) { return {Op::transpose, {a}}; }

AnyExpression adjoint(const AnyExpression& a) { return conj(transpose(a)); }

AnyExpression diagonal(const AnyExpression& matrix) { return {Op::diagonal, {matrix}}; }

AnyExpression diagonal_matrix(const AnyExpression& vector) { return {Op::diagonal_matrix, {vector}}; }

AnyExpression row_sums(const AnyExpression& matrix) { return {Op::row_sums, {matrix}}; }

AnyExpression tril(const AnyExpression& matrix, Index highest) {
  return {Op::band, {matrix}, Band{.highest = highest}};
}

AnyExpression triu(const AnyExpression& matrix) { return {Op::band, {matrix}, Band{.lowest = 0}}; }

AnyExpression prune(const AnyExpression& matrix) { return {Op::prune, {matrix}, 0.0}; }

AnyExpression select(const AnyExpression& a, const Selections& chosen) { return {Op::select, {a}, chosen}; }

AnyExpression reduction(ReduceOp op, const AnyExpression& a) {
  const bool keeps_type = op == ReduceOp::sum || op == ReduceOp::dot;
  if (op >= ReduceOp::max && is_complex(a.dtype())) refuse_at_run_time(Misuse::complex_order);
  return {Op::reduction, {a}, op, keeps_type ? widened(a.dtype()) : DType::f64};
}

AnyExpression dot(const AnyExpression& a, const AnyExpression& b) {
  return reduction(ReduceOp::dot, {Op::multiply, {a, b}, ReduceOp::dot});
}

AnyExpression norm(const AnyExpression& a) { return reduction(ReduceOp::norm, a); }

}  // namespace lacuna::detail
