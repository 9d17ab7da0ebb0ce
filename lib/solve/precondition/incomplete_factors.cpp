// ILU(0) and IC(0) as preconditioners: in which order they are factored, where, and with what shift.
#include "base/message.hpp"
#include "solve/direct/triangular.hpp"
#include "solve/precondition/ilu0.hpp"
#include "solve/precondition/parallelism.hpp"
#include "solve/system/linear_system.hpp"
#include "solve/system/operators.hpp"
#include "solve/system/properties.hpp"

namespace lacuna::detail {
namespace {

/// For a Hermitian matrix, ILU(0) gives L = adjoint(U) * inverse(diagonal(U)). IC(0) forms L from U in that
/// way, so that rounding leaves the product Hermitian.
OperatorPtr incomplete_factors(const SparsePtr& matrix, bool is_cholesky) {
  const char* name = is_cholesky ? "ic0" : "ilu0";
  // A diagonal entry that isn't stored counts as a stored 0, which elimination may fill.
  const SparsePtr factors =
      formed(matrix + 0.0 * AnyExpression(sparse_identity(matrix->dtype(), matrix->rows)));
  const PatternPtr lower_pattern = formed(tril(factors))->pattern;
  factor_incompletely(*factors, lower_pattern);
  // Even a definite matrix can lose a pivot to cancellation. The diagonal is then enlarged until none is
  // lost, as must happen once it dominates (Manteuffel's shift).
  const auto has_lost_pivot = [&] {
    return first_bad_pivot(*factors, is_cholesky) >= 0 ||
           reduced(ReduceOp::max,
                   16 * epsilon_of(matrix->dtype()) * abs(diagonal(matrix)) - abs(diagonal(factors))) > 0;
  };
  constexpr double most_shift = 1e4;
  for (double shift = 1e-3; shift < most_shift && matrix->rows > 0 && has_lost_pivot() &&
                            first_bad_pivot(*matrix, is_cholesky) < 0;
       shift *= 4) {
    assign_to(factors, matrix + shift * diagonal_matrix(diagonal(matrix)));
    factor_incompletely(*factors, lower_pattern);
  }
  require_pivots(name, *factors, is_cholesky,
                 is_cholesky ? "jacobi() or cholesky()" : "block_jacobi() or lu()");
  const SparsePtr upper = formed(triu(factors));
  const SparsePtr lower =
      formed(is_cholesky ? adjoint(diagonal_matrix(1.0 / diagonal(upper)) * upper)
                         : tril(factors, -1) + sparse_identity(matrix->dtype(), matrix->rows));
  return composed_operator({triangular_inverse(lower), triangular_inverse(upper)}, matrix->rows,
                           text(name, ", whose rows were ordered and factored on the device"));
}

/// Factors in a multicolour order, for a GPU. Null if that order wouldn't help, or meets a bad pivot.
OperatorPtr interleaved_factors(const SparsePtr& matrix, bool is_cholesky) {
  // Where the diagonal has a 0, earlier rows must fill it, which another order may prevent.
  if (!current_device().info().is_gpu || first_bad_pivot(*matrix) >= 0) return nullptr;
  const SparsePtr mirrored = is_cholesky ? matrix : formed(matrix + adjoint(matrix));
  const SparsePtr order = cyclic_colouring(formed(tril(mirrored))->pattern);
  if (!order) return nullptr;
  const SparsePtr permutation = formed(order, matrix->dtype());
  const SparsePtr back = formed(adjoint(permutation));
  try {
    const OperatorPtr inverse = incomplete_factors(formed(permutation * formed(matrix * back)), is_cholesky);
    return composed_operator({permutation, inverse, back}, matrix->rows,
                             inverse->describe() + ", interleaved so that many run at once");
  } catch (const SingularError&) {
    return nullptr;
  }
}

/// Each use copies a vector to the host and back.
OperatorPtr factors_on_host(const SparsePtr& matrix, bool is_cholesky) {
  const DType dtype = matrix->dtype();
  const Index size = matrix->rows;
  const Index count = matrix->values->rows;
  const HostIndices csr = csr_indices(*matrix);
  std::vector<std::byte> values(count * size_of(dtype));
  read_dense(*matrix->values, Layout::row_major, values.data());
  const Context host = Context::cpu();
  const OperatorPtr inverse = [&] {
    const ContextScope scope(host);
    return incomplete_factors(
        sparse_from_csr(current_device(),
                        {dtype, size, size, csr.major, csr.minor, {values.data(), count}, IndexBase::zero}),
        is_cholesky);
  }();
  const auto apply = [=](const DensePtr& in, const DensePtr& out) {
    Device& device = current_device();
    const ContextScope scope(host);
    AnyVector vector = unset_vector(dtype, size);
    device.transfer(vector.state()->data, in->data, size * size_of(dtype));
    vector = inverse * vector;
    device.transfer(out->data, vector.state()->data, size * size_of(dtype));
  };
  return function_operator(
      dtype, {size, size},
      text(is_cholesky ? "ic0" : "ilu0", ", on the host, since its rows wait for each other"), false, apply);
}

OperatorPtr incomplete_inverse(const SparsePtr& matrix, bool is_cholesky, bool may_reorder) {
  if (current_device().info().is_gpu && is_sequential(*matrix)) return factors_on_host(matrix, is_cholesky);
  const OperatorPtr reordered = may_reorder ? interleaved_factors(matrix, is_cholesky) : nullptr;
  return reordered ? reordered : incomplete_factors(matrix, is_cholesky);
}

Preconditioner incomplete_preconditioner(bool is_cholesky, bool may_reorder) {
  return Preconditioner({[=](const SystemPtr& system) {
    const SparsePtr matrix = system->diagonal_block();
    if (is_cholesky && !is_hermitian(matrix))
      fail<Error>("ic0: the matrix isn't symmetric or Hermitian; try ilu0()");
    if (!is_cholesky || matrix->rows == 0 || !(reduced(ReduceOp::max, real(diagonal(matrix))) < 0))
      return incomplete_inverse(matrix, is_cholesky, may_reorder);
    // A negative definite matrix has the factors of its negative.
    const OperatorPtr inverse = incomplete_inverse(formed(-1.0 * matrix), true, may_reorder);
    const SparsePtr negation = formed(-1.0 * AnyExpression(sparse_identity(matrix->dtype(), matrix->rows)));
    return composed_operator({inverse, negation}, matrix->rows, inverse->describe());
  }});
}

}  // namespace

}  // namespace lacuna::detail

namespace lacuna {

Preconditioner ilu0() { return detail::incomplete_preconditioner(false, true); }
Preconditioner ic0() { return detail::incomplete_preconditioner(true, true); }
Preconditioner ilu0_natural() { return detail::incomplete_preconditioner(false, false); }
Preconditioner ic0_natural() { return detail::incomplete_preconditioner(true, false); }

}  // namespace lacuna
