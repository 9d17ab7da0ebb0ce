// The derivatives of matrix and Kronecker products.
#include "derivative/pullback.hpp"
#include "storage/dense.hpp"

namespace lacuna::detail::derivative {
namespace {

AnyExpression in_shape(const AnyExpression& array, Index rows, Index cols) {
  return {Op::reshape, {array}, Extents{rows, cols}};
}

AnyExpression as_matrix(const AnyExpression& array) {
  return array.kind() == Kind::vector ? in_shape(array, array.rows(), 1) : array;
}

AnyExpression kron(const AnyExpression& a, const AnyExpression& b) { return {Op::kron, {a, b}}; }

/// Each column of the factors is a matrix, which the operands multiply from either side.
void pull_kron_of_factors(Pullback& pull, const AnyExpression& a, const AnyExpression& b,
                          const AnyExpression& left, const AnyExpression& right) {
  for (Index k = 0; k < left.cols(); ++k) {
    const Selections column{{true, {}, {}}, {false, {k, 1, 1}, {}}};
    const AnyExpression u = stored(in_shape(select(left, column), a.rows(), b.rows()));
    const AnyExpression v = stored(in_shape(select(right, column), a.cols(), b.cols()));
    if (pull.depends(a)) pull(a, {stored(u * conj(as_matrix(b))), v});
    if (pull.depends(b)) pull(b, {stored(transpose(u) * conj(as_matrix(a))), transpose(v)});
  }
}

}  // namespace

void pull_product(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& a = node.operands()[0];
  const AnyExpression& b = node.operands()[1];
  const AnyExpression g = stored(gradient.left);
  if (gradient.right) {
    if (pull.depends(a)) pull(a, {g, stored(conj(b) * *gradient.right)});
    if (pull.depends(b)) pull(b, {stored(adjoint(a) * g), *gradient.right});
    return;
  }
  const bool is_thin = is_dense(g.kind());
  if (pull.depends(a))
    pull(a, is_thin && is_dense(b.kind()) ? Gradient(g, conj(pull.value_of(b))) : Gradient(g * adjoint(b)));
  if (!pull.depends(b)) return;
  pull(b, is_thin && is_dense(a.kind()) && !is_dense(b.kind())
              ? Gradient(adjoint(pull.value_of(a)), transpose(g))
              : Gradient(adjoint(a) * g));
}

void pull_kron(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& a = node.operands()[0];
  const AnyExpression& b = node.operands()[1];
  if (gradient.right) return pull_kron_of_factors(pull, a, b, stored(gradient.left), stored(*gradient.right));
  if (node.kind() == Kind::vector) {
    const AnyExpression g = stored(in_shape(gradient.left, a.rows(), b.rows()));
    if (pull.depends(a)) pull(a, g * conj(b));
    if (pull.depends(b)) pull(b, transpose(g) * conj(a));
    return;
  }
  const DType dtype = real_of(node.dtype());
  const AnyExpression g = stored(formed_for(node, gradient));
  const auto ones_like = [&](const AnyExpression& factor) {
    return factor.kind() == Kind::sparse ? spones(factor) : filled(dtype, factor.extents(), 1, Kind::matrix);
  };
  // These add up the elements that one of an operand's made.
  const auto gathering = [&](Index kept, Index added, bool is_first) {
    const AnyExpression identity = sparse_identity(dtype, kept);
    const AnyExpression column = filled(dtype, {added, 1}, 1, Kind::matrix);
    return stored(is_first ? kron(identity, column) : kron(column, identity));
  };
  if (pull.depends(a))
    pull(a, stored(transpose(gathering(a.rows(), b.rows(), true)) *
                   stored(hadamard(g, kron(ones_like(a), conj(as_matrix(b))))) *
                   gathering(a.cols(), b.cols(), true)));
  if (pull.depends(b))
    pull(b, stored(transpose(gathering(b.rows(), a.rows(), false)) *
                   stored(hadamard(g, kron(conj(as_matrix(a)), ones_like(b)))) *
                   gathering(b.cols(), a.cols(), false)));
}

}  // namespace lacuna::detail::derivative
