#pragma once

#include "lacuna/solve/solver.hpp"

namespace lacuna {
namespace detail {

OperatorPtr exponential_operator(DType dtype, const SystemMatrix& matrix);

}  // namespace detail

/// The exponential of the matrix as it is now. That of a dense matrix is a dense expression. Any other, and
/// that of a product, is an operator. Either multiplies a vector without being formed, unless that is faster.
template <Expression M, class Compiler = detail::ThisCompiler>
auto expm(const M& matrix) {
  using T = detail::ArithmeticOf<M>;
  auto exponential = detail::operator_node<T>(
      detail::exponential_operator(detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix)));
  if constexpr (MatrixExpression<M> && !detail::uses<detail::Op::product, M>) {
    return exponential * Matrix<T>::identity(exponential.payload->rows);
  } else {
    return exponential;
  }
}

}  // namespace lacuna
