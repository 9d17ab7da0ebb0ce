// The derivatives of inverses and pseudo-inverses by their matrices.
#include "derivative/kept_operator.hpp"
#include "derivative/pullback.hpp"

namespace lacuna::detail::derivative {
namespace {

/// Without one, the third term is 0, though its rounding could outweigh the others by any factor.
bool has_null_vector(const AnyExpression& a, const AnyExpression& inverse) {
  const Observing unobserved;
  const DType dtype = real_of(inverse.dtype());
  const bool has_entries =
      !has_node(a, [](const AnyExpression& node) { return node.op() == Op::linear_operator; });
  const AnyExpression norms =
      has_entries ? stored({Op::row_reduction, {transpose(a)}, RowReduction{RowReduction::Of::norm}, dtype})
                  : ones(dtype, a.cols());
  const AnyExpression units = where(norms, norms, 1);
  const AnyExpression probe = stored(
      AnyExpression(Op::generated_vector, {}, Generator{Generator::Of::normal, {a.cols(), 1}, 3}, dtype) /
      units);
  return a.rows() < a.cols() || norm_of(hadamard(units, probe - inverse * stored(a * probe))) > 1e-2;
}

/// Golub and Pereyra's three terms, which hold for changes that keep the rank.
void pull_least_squares(Pullback& pull, double damp, const Application& applied, const AnyExpression& g,
                        const AnyExpression& z) {
  const auto& [a, inverse, x, y] = applied;
  // w solves the normal equations for g. Damping gives it by a difference that may cancel, which one more
  // solve repairs.
  AnyExpression w = inverse * z;
  if (damp > 0) {
    const AnyExpression rough = stored((g - adjoint(a) * z) / (damp * damp));
    w = inverse * stored(z - a * rough) + rough;
  }
  // A heavy row's residual is mostly rounding, which projecting again removes.
  AnyExpression residual = stored(x - a * y);
  for (int round = 0; round < 2 && damp == 0; ++round)
    residual = stored(residual - a * stored(inverse * residual));
  pull(a, {residual, stored(conj(w))});
  pull(a, {-z, conj(y)});
  if (damp == 0 && has_null_vector(a, inverse))
    pull(a, {stored(adjoint(inverse) * y), stored(conj(g - inverse * stored(a * g)))});
}

}  // namespace

void pull_origin(Pullback& pull, const Origin& origin, const Application& applied,
                 const AnyExpression& gradient, const AnyExpression& z) {
  switch (origin.of) {
    case Origin::Of::inverse:
      return pull(applied.matrix, {stored(-z), conj(applied.y)});
    case Origin::Of::least_squares:
      return pull_least_squares(pull, origin.damp, applied, gradient, z);
    case Origin::Of::exponential:
      return pull_exponential(pull, applied.matrix, applied.x, gradient);
    case Origin::Of::preconditioner:
      refuse(
          "a preconditioner has no derivative by its matrix; give its kind to a solver, or make it from "
          "constant(A)");
  }
}

void pull_operator(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const Operator& given = *std::get<OperatorPtr>(node.payload());
  if (hides_operand(given))
    refuse(
        "an operator reads an operand in its own function, which has no derivative; write it as an "
        "expression, "
        "and make any solver inside the callback");
  if (!gradient.right) refuse("an operator has a derivative only in its products");
  const AnyExpression g = stored(gradient.left);
  const AnyExpression x = stored(conj(*gradient.right));
  pull_origin(pull, *given.origin, {given.origin->matrix, node, x, stored(node * x)}, g,
              stored(adjoint(node) * g));
}

}  // namespace lacuna::detail::derivative
