#pragma once

#include <ranges>

#include "lacuna/front/assign.hpp"

namespace lacuna {
namespace detail {

SparsePtr join_along_diagonal(DType dtype, std::vector<SparsePtr> parts);

}  // namespace detail

/// The sparse matrix with these blocks on its diagonal. Products and solves don't form it.
template <detail::AnyBlocks E>
auto blockdiag(const E& blocks) {
  return detail::make_node<detail::Op::block_diagonal>(detail::NoPayload{}, blocks);
}

/// The sparse matrix with these matrices, of any shape, along its diagonal. A vector is one column.
template <Expression... Es>
requires(sizeof...(Es) > 0 && !(detail::AnyBlocks<Es> || ...) &&
         !detail::has_operator<Es...>) auto blockdiag(const Es&... matrices) {
  return detail::make_node<detail::Op::join_diagonal>(detail::NoPayload{}, matrices...);
}

/// The same for a list of matrices, such as a std::vector. It is formed at once.
template <std::ranges::input_range List, class Compiler = detail::ThisCompiler,
          class M = std::ranges::range_value_t<List>>
requires MatrixExpression<M> || SparseExpression<M>
auto blockdiag(const List& matrices) {
  using Sparse = SparseMatrix<typename M::value_type>;
  std::vector<detail::SparsePtr> parts;
  for (const auto& matrix : matrices) {
    if constexpr (SparseExpression<M>) {
      parts.push_back(
          detail::with_value<Compiler>(matrix, [](const detail::SparsePtr& state) { return state; }));
    } else {
      parts.push_back(state_of(Sparse(blockdiag(matrix))));
    }
  }
  return Sparse(detail::join_along_diagonal(detail::dtype_of<typename M::value_type>, std::move(parts)));
}

/// The size x size blocks on a square matrix's diagonal. If size doesn't divide it, the last is smaller.
template <class E>
requires MatrixExpression<E> || SparseExpression<E>
auto diagonal_blocks(const E& matrix, Index size) {
  return detail::make_node<detail::Op::diagonal_blocks>(size, matrix);
}

}  // namespace lacuna
