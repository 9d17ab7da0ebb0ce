#pragma once

#include "lacuna/solve/solver.hpp"

namespace lacuna {
namespace detail {

OperatorPtr exponential_operator(DType dtype, const SystemMatrix& matrix);

}  // namespace detail

/// The exponential of the matrix as it is now, as an operator: it multiplies vectors and dense matrices, and
/// is never formed.
template <Expression M, class Compiler = detail::ThisCompiler>
auto expm(const M& matrix) {
  using T = typename M::value_type;
  return detail::operator_node<T>(
      detail::exponential_operator(detail::dtype_of<T>, detail::system_matrix<T, Compiler>(matrix)));
}

}  // namespace lacuna
