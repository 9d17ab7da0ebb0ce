#pragma once

#include <vector>

#include "lacuna/front/algebra.hpp"
#include "lacuna/front/blockdiag.hpp"
#include "lacuna/front/structure.hpp"
#include "lacuna/solve/linear_operator.hpp"

namespace lacuna {
namespace detail {

/// A block of an operator, or without a product the number that stands for one.
struct OperatorBlock {
  OperatorPtr product;
  double number = 0;
};

/// `cols` is the number of blocks in a row, or 0 to put them along the diagonal.
OperatorPtr joined_operator(DType dtype, const std::vector<OperatorBlock>& blocks, int cols);

template <class T, class Compiler, class E>
OperatorBlock operator_block(const E& block) {
  if constexpr (std::integral<E>) {
    return {nullptr, static_cast<double>(block)};
  } else if constexpr (VectorExpression<E>) {
    return operator_block<T, Compiler>(sparse(block));
  } else if constexpr (!Expression<decltype(as_node(block))>) {
    // A node shares a container's state, where a lambda would copy it.
    return operator_block<T, Compiler>(transpose(transpose(block)));
  } else {
    const auto node = as_node(block);
    if constexpr (decltype(node)::op == Op::linear_operator && std::same_as<typename E::value_type, T>) {
      return {node.payload};
    } else {
      return {function_operator(
          dtype_of<T>, extents_of(node), "a matrix", !has_operator<E>,
          vector_function<T, Compiler>([node](const VectorView<const T>& x) { return node * x; }),
          vector_function<T, Compiler>([node](const VectorView<const T>& x) { return adjoint(node) * x; }))};
    }
  }
}

template <class... Es>
auto joined_operator_node(int cols, const Es&... blocks) {
  using T = Common<Es...>;
  return operator_node<T>(joined_operator(dtype_of<T>, {operator_block<T, ThisCompiler>(blocks)...}, cols));
}

}  // namespace detail

/// With an operator among the blocks, the result is an operator, whose product goes block by block.
template <detail::MatrixOrVector... Es>
requires detail::has_operator<Es...>
auto blockdiag(const Es&... blocks) { return detail::joined_operator_node(0, blocks...); }

template <int Rows, int Cols, class... Es>
requires(((detail::MatrixOrVector<Es> || std::integral<Es>)&&...) &&
         detail::has_operator<Es...>) auto block_matrix(const Es&... blocks) {
  static_assert(Rows > 0 && Cols > 0 && sizeof...(Es) == std::size_t{Rows} * Cols,
                "block_matrix<Rows, Cols> takes Rows * Cols blocks: pass 0 for a block of zeros.");
  return detail::joined_operator_node(Cols, blocks...);
}

}  // namespace lacuna
