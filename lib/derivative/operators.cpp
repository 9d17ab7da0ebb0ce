// The derivatives of inverses and pseudo-inverses by their matrices.
#include "base/message.hpp"
#include "derivative/kept_operator.hpp"
#include "derivative/pullback.hpp"

namespace lacuna::detail::derivative {
namespace {

/// Each row's norm. An empty row takes the largest, and an operator's are all 1.
AnyExpression row_units(const AnyExpression& a) {
  const Observing unobserved;
  if (has_node(a, [](const AnyExpression& node) { return node.op() == Op::linear_operator; }))
    return ones(a.dtype(), a.rows());
  const AnyExpression norms =
      stored({Op::row_reduction, {a}, RowReduction{RowReduction::Of::norm}, real_of(a.dtype())});
  return stored(
      where(norms, norms, stored(cast(maximum(reduction(ReduceOp::max, norms), 1e-30), norms.dtype()))));
}

/// Where these units matter to the answer, its gradient loses all digits beyond this ratio.
void require_even(const AnyExpression& units, const char* lines, double most_ratio) {
  const Observing unobserved;
  if (reduced(ReduceOp::max, units) > most_ratio * reduced(ReduceOp::min, units))
    refuse(text("that of least_squares by this matrix would be lost in rounding, since its ", lines,
                " differ in size by over ", most_ratio));
}

/// Without one, a term of the derivative is 0, though its rounding could outweigh the others by any factor.
bool has_null_vector(const AnyExpression& a, const AnyExpression& inverse, const AnyExpression& units) {
  const Observing unobserved;
  const Generator noise{Generator::Of::normal, {a.cols(), 1}, 3};
  const AnyExpression probe =
      stored(AnyExpression(Op::generated_vector, {}, noise, real_of(inverse.dtype())) / units);
  return a.rows() < a.cols() || norm_of(hadamard(units, probe - inverse * stored(a * probe))) > 1e-2;
}

double power_of_two_near(const AnyExpression& array) {
  const Observing unobserved;
  const double largest = reduced(ReduceOp::abs_max, array);
  return std::isnormal(largest) ? std::exp2(std::ilogb(largest)) : 1;
}

/// Golub and Pereyra's three terms, which hold for changes that keep the rank. Damping adds a fourth.
void pull_least_squares(Pullback& pull, double damp, const Application& applied, const AnyExpression& g,
                        const AnyExpression& z) {
  const AnyExpression& a = applied.matrix;
  const AnyExpression& inverse = applied.inverse;
  const auto outside_range = [&](const AnyExpression& v) { return stored(v - a * stored(inverse * v)); };
  const auto in_null_space = [&](const AnyExpression& v) { return stored(v - inverse * stored(a * v)); };
  const bool is_single = has_single_precision(a.dtype());
  const bool is_for_second_derivative = active_observer() != nullptr;
  AnyExpression residual = stored(applied.x - a * applied.y);
  // If the rows are independent, the residual is only rounding.
  if (const AnyExpression units = row_units(a);
      damp > 0 || has_null_vector(adjoint(a), adjoint(inverse), units)) {
    if (a.rows() > a.cols() || damp == 0)
      require_even(units, "rows",
                   is_for_second_derivative ? (is_single ? 1e2 : 1e6) : (is_single ? 1e6 : 1e14));
    // A heavy row's residual is mostly rounding, which projecting again removes.
    if (damp == 0) residual = outside_range(outside_range(residual));
    // Inverting twice would underflow in large units, so the residual lends its size to the other factor.
    const double size = power_of_two_near(residual);
    pull(a, {stored(residual / size), stored(conj(inverse * stored(size * z)))});
  }
  pull(a, {-z, conj(applied.y)});
  if (damp > 0) {
    const AnyExpression left = stored(adjoint(inverse) * applied.y + outside_range(residual) / (damp * damp));
    return pull(a, {left, conj(in_null_space(stored(g - adjoint(a) * z)))});
  }
  const AnyExpression units = row_units(transpose(a));
  if (!has_null_vector(a, inverse, units)) return;
  require_even(units, "columns", is_single ? 1e2 : 1e6);
  pull(a, {stored(adjoint(inverse) * applied.y), conj(in_null_space(g))});
}

}  // namespace

void pull_origin(Pullback& pull, const Origin& origin, const Application& applied,
                 const AnyExpression& gradient, const AnyExpression& z) {
  const bool only_spreads = origin.of != Origin::Of::inverse && !is_finite(z);
  switch (only_spreads ? Origin::Of::inverse : origin.of) {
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
        "an operator reads an operand in its own function, or was set up from one before the callback, "
        "and so has no derivative; write it as an expression, make or update it inside the callback, or "
        "make it from constant(A)");
  if (!gradient.right) refuse("an operator has a derivative only in its products");
  const AnyExpression g = stored(gradient.left);
  const AnyExpression x = stored(conj(*gradient.right));
  pull_origin(pull, *given.origin, {given.origin->matrix, node, x, stored(node * x)}, g,
              stored(adjoint(node) * g));
}

}  // namespace lacuna::detail::derivative
