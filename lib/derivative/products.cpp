// The derivatives of matrix and Kronecker products.
#include "backend/product_gradients.hpp"
#include "derivative/stored_operands.hpp"
#include "ir/attention_form.hpp"
#include "storage/sparse.hpp"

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

/// On an H100 it takes 1069 us for train-product/neighbours/f32, against 1850 as two statements.
/// The CPU's own products are faster than this pass, and a second derivative needs statements to follow.
bool pulls_in_one_pass(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  constexpr Index least_columns = 16;  // With fewer, the entries cost more to read than the gradient.
  const AnyExpression& a = node.operands()[0];
  const AnyExpression& b = node.operands()[1];
  return current_device().info().is_gpu && active_observer() == nullptr && !is_complex(node.dtype()) &&
         a.op() == Op::leaf && a.kind() == Kind::sparse && b.kind() == Kind::matrix &&
         b.cols() >= least_columns && b.cols() <= widest_head && !gradient.right && pull.depends(a) &&
         pull.depends(b) && Entries(a).count() > 0;
}

void pull_in_one_pass(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  const AnyExpression& a = node.operands()[0];
  const AnyExpression& b = node.operands()[1];
  DenseState values = *values_in(a);
  DenseState right = dense_state_of(b);
  DenseState incoming = dense_state_of(stored_gradient(node, gradient));
  const DType dtype =
      values.dtype == right.dtype && right.dtype == incoming.dtype ? right.dtype : node.dtype();
  for (DenseState* array : {&values, &right, &incoming}) give_whole_rows(*array, dtype);
  const GradientMemory by_values(pull, a, dtype);
  const GradientMemory by_right(pull, b, dtype);
  {
    Device& device = current_device();
    const PatternPtr pattern = Entries(a).pattern();
    QueueSet queues(device);
    for (const BufferPtr& buffer : {pattern->offsets, values.buffer, right.buffer, incoming.buffer})
      queues.add(buffer);
    const QueueLock lock(std::move(queues));
    device.submit(multiply_backwards(
        device, {pattern, values.data, right, incoming, by_values.state().data, by_right.state()}));
  }
  by_values.pass_on(pull);
  by_right.pass_on(pull);
}

}  // namespace

void pull_product(Pullback& pull, const AnyExpression& node, const Gradient& gradient) {
  if (pulls_in_one_pass(pull, node, gradient)) return pull_in_one_pass(pull, node, gradient);
  const AnyExpression& a = node.operands()[0];
  const AnyExpression& b = node.operands()[1];
  const AnyExpression g = stored(gradient.left);
  if (gradient.right) {
    if (pull.depends(a)) pull(a, {g, stored(conj(b) * *gradient.right)});
    if (pull.depends(b)) pull(b, {stored(adjoint(a) * g), *gradient.right});
    return;
  }
  const bool is_thin = is_dense(g.kind());
  // Then neither b nor its gradient is formed, since each may be far larger than the rest.
  const bool spares_b = is_dense(a.kind()) &&
                        (!is_dense(b.kind()) || (b.kind() == Kind::matrix && b.op() != Op::leaf &&
                                                 a.rows() < b.rows() * b.cols() / (b.rows() + b.cols() + 1)));
  if (pull.depends(a))
    pull(a, is_thin && is_dense(b.kind()) && !spares_b ? Gradient(g, conj(pull.value_of(b)))
                                                       : Gradient(g * adjoint(b)));
  if (!pull.depends(b)) return;
  pull(b, is_thin && spares_b ? Gradient(adjoint(pull.value_of(a)), transpose(g)) : Gradient(adjoint(a) * g));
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
    return factor.kind() == Kind::sparse ? Entries(factor).matrix_of(dtype, 1)
                                         : filled(dtype, factor.extents(), 1, Kind::matrix);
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
