#pragma once

#include "lacuna/front/node.hpp"

namespace lacuna {

/// The sparse matrix with these blocks on its diagonal. Products and solves don't form it.
template <BlocksExpression E>
auto blockdiag(const E& blocks) {
  return detail::make_node<detail::Op::block_diagonal>(detail::NoPayload{}, blocks);
}

/// The sparse matrix with these matrices, of any shape, along its diagonal. A vector is one column.
template <Expression... Es>
requires(sizeof...(Es) > 0 && !(BlocksExpression<Es> || ...) &&
         !detail::has_operator<Es...>) auto blockdiag(const Es&... matrices) {
  return detail::make_node<detail::Op::join_diagonal>(detail::NoPayload{}, matrices...);
}

/// The size x size blocks on a square matrix's diagonal. If size doesn't divide it, the last is smaller.
template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto diagonal_blocks(const E& matrix, Index size) {
  return detail::make_node<detail::Op::diagonal_blocks>(size, matrix);
}

}  // namespace lacuna
