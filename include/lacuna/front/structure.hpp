#pragma once

#include "lacuna/base/payloads.hpp"
#include "lacuna/front/node.hpp"

// Operations that cut matrices up or put them together.
namespace lacuna {
namespace detail {

template <class E>
concept AnyMatrix = MatrixExpression<E> || SparseExpression<E>;

template <class E>
concept MatrixOrVector = AnyMatrix<E> || VectorExpression<E>;

}  // namespace detail

/// The elements on and below diagonal `k`. Diagonals above the main one count from 1.
template <detail::AnyMatrix E>
auto tril(const E& matrix, Index k = 0) {
  return detail::make_node<detail::Op::band>(detail::Band{.highest = k}, matrix);
}

/// The elements on and above diagonal `k`.
template <detail::AnyMatrix E>
auto triu(const E& matrix, Index k = 0) {
  return detail::make_node<detail::Op::band>(detail::Band{.lowest = k}, matrix);
}

/// Diagonal `k` as a vector, which is empty if the matrix has no such diagonal.
template <Expression E>
auto diagonal(const E& matrix, Index k = 0) {
  return detail::make_node<detail::Op::diagonal>(k, matrix);
}

/// The square sparse matrix that has the vector as diagonal `k`. With the main diagonal, it scales a sparse
/// matrix's rows or columns in one pass.
template <VectorExpression E>
auto diagonal_matrix(const E& vector, Index k = 0) {
  return detail::make_node<detail::Op::diagonal_matrix>(k, vector);
}

/// The matrix with the same elements, taken row by row. It is sparse if the operand is.
template <detail::MatrixOrVector E>
auto reshape(const E& e, Index rows, Index cols) {
  return detail::make_node<detail::Op::reshape>(detail::Extents{rows, cols}, e);
}

/// The vector of a dense matrix's elements, row by row.
template <detail::MatrixOrVector E>
auto flatten(const E& matrix) {
  return detail::make_node<detail::Op::flatten>(detail::NoPayload{}, matrix);
}

/// The matrix whose `count` rows are each this vector. A statement reads the vector itself.
template <VectorExpression E>
auto repeat_rows(const E& vector, Index count) {
  return detail::make_node<detail::Op::repeat_rows>(count, vector);
}

template <VectorExpression E>
auto repeat_cols(const E& vector, Index count) {
  return detail::make_node<detail::Op::transpose>(detail::NoPayload{}, repeat_rows(vector, count));
}

/// The matrix with this pattern, and these values in CSR order.
template <SparseExpression M, VectorExpression V>
auto with_values(const M& matrix, const V& values) {
  return detail::make_node<detail::Op::with_values>(detail::NoPayload{}, matrix, values);
}

/// The SparseBlocks with this pattern, and a row of these values for each member.
template <Expression M, MatrixExpression V>
requires(detail::has_pattern(M::kind)) auto with_values(const M& pattern, const V& values) {
  return detail::make_node<detail::Op::with_values>(detail::NoPayload{}, pattern, values);
}

/// The Kronecker product, which is sparse if either operand is.
template <detail::MatrixOrVector A, detail::MatrixOrVector B>
auto kron(const A& a, const B& b) {
  return detail::make_node<detail::Op::kron>(detail::NoPayload{}, a, b);
}

template <detail::MatrixOrVector A, detail::MatrixOrVector B, detail::MatrixOrVector C,
          detail::MatrixOrVector... Rest>
auto kron(const A& a, const B& b, const C& c, const Rest&... rest) {
  return kron(kron(a, b), c, rest...);
}

/// Rows x Cols blocks, given row by row. A vector is one column, and the number 0 a block of zeros.
template <int Rows, int Cols, class... Es>
requires(((detail::MatrixOrVector<Es> || std::integral<Es>)&&...) &&
         !detail::has_operator<Es...>) auto block_matrix(const Es&... blocks) {
  static_assert(Rows > 0 && Cols > 0 && sizeof...(Es) == std::size_t{Rows} * Cols,
                "block_matrix<Rows, Cols> takes Rows * Cols blocks: pass 0 for a block of zeros.");
  return detail::make_node<detail::Op::block_matrix>(detail::Grid{Cols}, blocks...);
}

/// Vectors end to end, or matrices one below the other.
template <detail::MatrixOrVector... Es>
requires(sizeof...(Es) > 0) auto concat(const Es&... parts) {
  return detail::make_node<detail::Op::concat>(detail::NoPayload{}, parts...);
}

/// The sparse matrix of the elements whose magnitude is above `tolerance`, or NaN. The statement waits.
template <detail::MatrixOrVector E>
auto prune(const E& matrix, double tolerance = 0) {
  return detail::make_node<detail::Op::prune>(tolerance, matrix);
}

/// The sparse matrix of the elements that aren't 0.
template <detail::MatrixOrVector E>
auto sparse(const E& matrix) {
  return prune(matrix);
}

}  // namespace lacuna
